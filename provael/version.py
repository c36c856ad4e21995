"""This release's version."""

VERSION = "0.3.0"
TOOL_VERSION = f"{VERSION}+harness"
"""The suffix tells our reports from those of the reference tool, which shares the name."""
