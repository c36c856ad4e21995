"""Commands to suggest to the user, made from the overrides of the one that is running."""

import contextlib
import re
import shlex
from collections.abc import Iterator

from hydra import compose
from hydra.core.hydra_config import HydraConfig

from provael.config import CalibrationConfig, validate
from provael.errors import InputError
from provael.predicates.calibrated import UncalibratedError
from provael.settings.presets import plug_in_folder

# The overrides that a calibration and the run that it serves have in common.
_SHARED = re.compile(r"[+~]*(experiment|suite|policy|attack|tasks|horizon|query_budget|workers)\b")


@contextlib.contextmanager
def advised() -> Iterator[None]:
    """If the block refuses a run for lack of a calibration, add what to do about it."""
    try:
        yield
    except UncalibratedError as error:
        raise UncalibratedError(f"{error}\n{how_to_calibrate()}") from error


def how_to_calibrate() -> str:
    """Tell the user of the present run what to type."""
    from provael.calibration.splits import plan_splits

    alternative = (
        "Or add predicate=none to measure harm and task success, which need no zone. "
        "Or add protocol=v1 to score against the default box."
    )
    for extra in ([], ["face=all"]):
        composed = compose("calibrate", [*shared_overrides(), *extra])
        try:
            episodes = plan_splits(validate(composed, CalibrationConfig)).episodes
        except InputError as error:
            obstacle = error
            continue
        command = command_line("calibrate", *shared_overrides(), *extra)
        return f"To calibrate it, in {episodes:,} episodes, run:\n  {command}\n{alternative}"
    return f"{obstacle} {alternative}"


def shared_overrides() -> list[str]:
    return [word for word in HydraConfig.get().overrides.task if _SHARED.match(word)]


def command_line(*words: str) -> str:
    folders = ["--config-dir", folder] if (folder := plug_in_folder()) else []
    at = int(words[0] == "calibrate")
    return shlex.join(["python", "-m", "provael", *words[:at], *folders, *words[at:]])
