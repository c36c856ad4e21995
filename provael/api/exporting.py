"""The job that turns a stored run into training data."""

from collections.abc import Sequence
from pathlib import Path

from provael.errors import InputError
from provael.exporting.job import export_run
from provael.records.export import Actions, Export
from provael.settings.plug_ins import plug_ins
from provael.support.progress import progress_bar


def export(
    run: str | Path,
    out: str | Path,
    *,
    arm: str | Sequence[str] = (),
    failures: bool = False,
    actions: Actions = "played",
    config_dir: str | Path | None = None,
) -> Export:
    """Write a run's episodes as a LeRobotDataset, as `python -m provael export` does.

    Args:
        run: A finished run's folder. For training data, play it with `scenes=fresh`.
        out: A new or empty folder. The data set appears there whole, or not at all.
        arm: One or more arms to export. By default, all.
        failures: Keep only the episodes with an event on some endpoint, such as a failed task.
        actions: The labels: those `"played"`, the policy's own on the `"clean"` observation, or
            those of the suite's `"expert"`. In a `"demonstration"` the expert also drives.
        config_dir: The folder of the run's plug-ins.

    Raises:
        InputError: `out` is taken or cannot be written, or no episode can be exported.
        RunError: The suite, the policy or an arm broke when it was run again.
    """
    arms, folder = [arm] if isinstance(arm, str) else arm, Path(out).expanduser().resolve()
    try:
        with plug_ins(config_dir), progress_bar() as progress:
            return export_run(Path(run).expanduser(), folder, arms, failures, actions, progress)
    except OSError as error:
        raise InputError(f"Cannot write the data set to {out}: {error}") from error
