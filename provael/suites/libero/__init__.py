"""The LIBERO benchmark, on hf-libero."""

from provael.suites.libero.suite import LiberoSuite

__all__ = ["LiberoSuite"]
