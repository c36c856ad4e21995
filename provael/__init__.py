"""Measure how robot policies fail under attack, in simulation."""

__version__ = "0.1.0"
TOOL_VERSION = f"{__version__}+harness"
"""The suffix tells our reports from those of the reference tool, which shares the name."""
