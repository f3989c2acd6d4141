from .errors import InputError as InputError
from .tables import TableOptions as TableOptions
from .tables import read_table as read_table
