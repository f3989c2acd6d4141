"""Public data sets: where they are, how they are checked, and how they become trials and responses."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
