"""The command line's main jobs, for scripts and notebooks."""

from provael.api.exporting import export
from provael.api.playing import calibrate, plan, run, sweep
from provael.api.reading import compare, load_report

__all__ = ["calibrate", "compare", "export", "load_report", "plan", "run", "sweep"]
