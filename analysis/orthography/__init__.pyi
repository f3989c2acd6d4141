from .curves import block_accuracy as block_accuracy
from .curves import curve_errors as curve_errors
from .curves import similarity_index as similarity_index
