"""Which styles a corpus holds, and training on them. Each name loads on first use, so the import is instant."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # the names are in __init__.pyi
