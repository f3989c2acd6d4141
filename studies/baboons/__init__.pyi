from .measures import Replication as Replication
from .replication import replicate as replicate
from .rivals import Contest as Contest
from .rivals import contest as contest
