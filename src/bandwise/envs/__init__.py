"""Gymnasium and PettingZoo views of any problem's simulator. They load on first use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
