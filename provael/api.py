"""The command line's two main jobs, for scripts and notebooks."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from provael.compose import configure
from provael.progress import progress_bar
from provael.records.acceptance import load_acceptance
from provael.records.run import Version
from provael.report.publish import Findings, assess
from provael.report.read.merge import merge
from provael.report.read.rescoring import Rescoring, predicate_settings
from provael.report.read.sources import read_all
from provael.runner import execute
from provael.tracking import log_run


def run(
    *overrides: str | Sequence[str],
    folder: str | Path | None = None,
    config_dir: str | Path | None = None,
) -> Findings:
    """Play a run, as `python -m provael OVERRIDES` would, and write its reports.

    Args:
        overrides: Hydra overrides such as `"attack=paraphrase"`, one by one or in lists.
        folder: Where the run's files go. Name an earlier run's to resume it. By default it is
            `hydra.run.dir` if that is given, or else a new folder in `outputs/`.
        config_dir: A folder of plug-ins. Their classes must lie in a module, for workers to import.

    Raises:
        InputError: Something in the overrides or their files is wrong. No episode was played.
        RunError: The run broke. Its finished episodes are kept.
    """
    words = [w for each in overrides for w in ([each] if isinstance(each, str) else each)]
    config = configure(words, config_dir)
    named = [word.partition("=")[2] for word in words if word.startswith("hydra.run.dir=")]
    path = Path(folder or (named[-1] if named else f"outputs/{datetime.now():%F_%H-%M-%S_%f}"))
    with progress_bar() as progress:
        findings = execute(config, path, progress)
    if config.tracking.enabled:
        log_run(config.tracking, findings, path)
    return findings


def load_report(
    *paths: str | Path,
    protocol: Version | None = None,
    predicate: str | Path | None = None,
    acceptance: str | Path | None = None,
) -> Findings:
    """Recompute and merge stored runs, as `python -m provael report` would. It writes nothing.

    Args:
        paths: Run folders, sweep folders or `report.json` files, all of one experiment.
        protocol: `"v1"` cuts each episode at its first event. By default, that of the runs.
        predicate: Another zone to score by: `"default_box"`, a calibration, or a file with a box.
        acceptance: A file of criteria, which gives the findings a verdict.

    Raises:
        InputError: A file is missing or contradicts itself, or the runs cannot be merged.
    """
    criteria = load_acceptance(Path(acceptance)) if acceptance else None
    rescoring = Rescoring(protocol, predicate_settings(str(predicate)) if predicate else None)
    return assess(merge(read_all([Path(path) for path in paths], rescoring)), criteria)
