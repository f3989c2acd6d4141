"""The baboon study of Hannagan et al. (2014), and a contest between its rival explanations."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
