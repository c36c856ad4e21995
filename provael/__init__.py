"""Measure how robot policies fail under attack, in simulation.

All that a script or a plug-in needs is exported from here. `__init__.pyi` lists those names, and
each is imported on first use, so that the command line and the workers start quickly.
"""

import lazy_loader

from provael import aliases
from provael.version import VERSION

__version__ = VERSION
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
aliases.install()
