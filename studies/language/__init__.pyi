from .design import QUICK as QUICK
from .design import Design as Design
from .results import LanguageStudy as LanguageStudy
from .study import run_study as run_study
