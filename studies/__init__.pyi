from . import baboons as baboons
from .demonstration import demo as demo
from .experiment import run_experiment as run_experiment
from .fitting.curves import fit_curves as fit_curves
from .fitting.likelihood import fit_likelihood as fit_likelihood
from .fitting.recovery import recover as recover
from .fitting.workflow import fit as fit
from .fitting.workflow import fit_grid as fit_grid
