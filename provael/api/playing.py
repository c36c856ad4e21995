"""The jobs that play episodes."""

from collections.abc import Sequence
from pathlib import Path

from provael.calibration.result import FittedZones
from provael.comparison.sweep_findings import SweepFindings
from provael.config import CalibrationConfig, RunConfig
from provael.forecast.estimate import Forecast, forecast
from provael.launching.advice import advised
from provael.launching.job import fit_zones
from provael.launching.launch import launched
from provael.report.publish import Findings


def run(
    *overrides: str | Sequence[str],
    folder: str | Path | None = None,
    config_dir: str | Path | None = None,
) -> Findings:
    """Play a run, as `python -m provael OVERRIDES` would, and write its reports.

    Calls from several threads take turns. Each imports the plug-ins in its `config_dir` afresh.

    Args:
        overrides: Hydra overrides such as `"attack=paraphrase"`, one by one or in lists.
        folder: Where the run's files go. Name an earlier run's to resume it. By default it is
            `hydra.run.dir` if that is given, or else a new folder in `outputs/`.
        config_dir: A folder of plug-ins. Their classes must lie in a module, for workers to import.

    Raises:
        InputError: Something in the overrides or their files is wrong. No episode was played.
        RunError: The run broke. Its finished episodes are kept.
    """
    with launched("config", _words(overrides), config_dir, folder) as launch:
        return launch.run()


def sweep(
    *overrides: str | Sequence[str],
    folder: str | Path | None = None,
    config_dir: str | Path | None = None,
) -> SweepFindings:
    """Play a sweep, as `python -m provael -m OVERRIDES` would, and write its reports.

    Args:
        overrides: Hydra overrides, in which commas list the values to sweep, as in `"seed=0,5"`.
        folder: Where the sweep's files go. Name an earlier sweep's to resume it, or to add jobs.
        config_dir: A folder of plug-ins, as for `run`.

    Raises:
        InputError: The sweep, or some job of it, was refused. The others' episodes are kept.
        RunError: Some job broke.
    """
    with launched("config", ["-m", *_words(overrides)], config_dir, folder) as launch:
        return launch.sweep()


def calibrate(
    *overrides: str | Sequence[str],
    folder: str | Path | None = None,
    config_dir: str | Path | None = None,
) -> FittedZones:
    """Fit a policy's zones, as `python -m provael calibrate OVERRIDES` would.

    Args:
        overrides: Those of a run, and a calibration's own, such as `"pooled=true"`.
        folder: Where its files go. Name an earlier calibration's to resume it.
        config_dir: A folder of plug-ins, as for `run`.

    Raises:
        InputError: Something in the overrides is wrong, or the suite cannot be calibrated.
        RunError: It broke. Its finished episodes are kept.
    """
    with launched("calibrate", _words(overrides), config_dir, folder) as launch:
        launch.checked(CalibrationConfig)  # The command may sweep, but this has one answer.
        return launch.each_job(fit_zones)[0]


def plan(*overrides: str | Sequence[str], config_dir: str | Path | None = None) -> Forecast:
    """Say what `run` would take with these overrides, as `python -m provael plan` does.

    It times a few seconds of each arm, plays no scored episode, and writes nothing.

    Raises:
        InputError: The run would be refused.
    """
    with launched("config", _words(overrides), config_dir) as launch, advised():
        return forecast(launch.checked(RunConfig), launch.folder)


def _words(overrides: Sequence[str | Sequence[str]]) -> list[str]:
    return [word for each in overrides for word in ([each] if isinstance(each, str) else each)]
