from .cells import find_column as find_column
from .cells import numbers as numbers
from .cells import typed as typed
from .options import TableOptions as TableOptions
from .sources import Source as Source
from .sources import read_table as read_table
from .spool import TrialTable as TrialTable
from .spool import spool_trials as spool_trials
