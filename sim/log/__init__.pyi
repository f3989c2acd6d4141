from .reader import Run as Run
from .reader import RunLike as RunLike
from .reader import open_run as open_run
