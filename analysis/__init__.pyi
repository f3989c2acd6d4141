from .bids import export_bids as export_bids
from .exporting import export as export
