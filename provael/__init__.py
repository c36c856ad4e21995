"""Measure how robot policies fail under attack, in simulation."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from provael.api import load_report, run

__all__ = ["load_report", "run"]
__version__ = "0.1.0"
TOOL_VERSION = f"{__version__}+harness"
"""The suffix tells our reports from those of the reference tool, which shares the name."""


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from provael import api

    return getattr(api, name)
