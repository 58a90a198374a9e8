"""manchot: a multi-armed bandit engine.

Its names are listed in `__init__.pyi`, and load on first use, so that importing it is quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
