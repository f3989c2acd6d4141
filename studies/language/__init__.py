"""The study of Schrimpf et al. (2021): many language models against brains, reading times and tasks."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
