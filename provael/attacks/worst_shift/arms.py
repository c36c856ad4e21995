"""`worst_shift`, which plays the worst condition that it can find for a task, and its control."""

import base64
import io
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, ClassVar, Self

from PIL import Image as Pillow
from pydantic import Field, NonNegativeFloat, model_validator

from provael.arrays import derive_seed
from provael.attacks.base import Attacker, Tamper
from provael.attacks.shifts import MILD, check_strength, lacks_change
from provael.attacks.surfaces import lacks_fresh_scenes
from provael.attacks.trials import Notes, Rounds
from provael.attacks.worst_shift.search import trial_of, worst_condition
from provael.attacks.worst_shift.shrinking import LEAST_BUDGET, Cause, shrink
from provael.attacks.worst_shift.words import in_words
from provael.config import Options
from provael.errors import InputError, unknown
from provael.records import files
from provael.records.changes import SceneChange
from provael.records.roles import SHIFT
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.records.worst_shift import NOTE, Condition, SavedConditions, WorstCondition

_MOST_EPISODES = 100_000


class Bounded(Options):
    """The shifts that a condition may have, and how strong each may be."""

    bounds: Annotated[dict[str, NonNegativeFloat], Field(min_length=1)] | None = None
    """By kind, in that kind's unit. None is the mildest dose of each kind that the suite has."""
    path: str | None = None
    """The conditions that an earlier run saved. They bring their bounds, and there is no search."""

    @model_validator(mode="after")
    def _is_within_range(self) -> Self:
        for kind, bound in (self.bounds or {}).items():
            check_strength(kind, bound, f"bounds.{kind}")
        return self

    @cached_property
    def saved(self) -> SavedConditions | None:
        if self.path is None:
            return None
        saved = files.load(SavedConditions, Path(self.path).expanduser())
        if self.bounds not in (None, saved.bounds):
            raise InputError(f"{self.path} was searched within other bounds. Leave bounds out.")
        return saved

    @property
    def digest(self) -> str | None:
        """Of the saved conditions, however their file is laid out."""
        return files.digest_of(self.saved.model_dump()) if self.saved else None

    @property
    def given_bounds(self) -> dict[str, float] | None:
        return self.saved.bounds if self.saved else self.bounds

    def bounds_on(self, suite: SuiteSpec) -> dict[str, float]:
        """Return the bounds above 0, in the suite's order, so that theirs changes no episode."""
        bounds = self.given_bounds or MILD
        return {kind: bounds[kind] for kind in suite.changes if bounds.get(kind)}

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        for kind in self.given_bounds or ():
            if kind not in (known := dict.fromkeys([*MILD, *suite.changes])):
                raise unknown("shift in bounds,", kind, known)
            if kind not in suite.changes:
                return lacks_change(kind, suite, policy)
        if not (kinds := self.bounds_on(suite)):
            return f"{suite.name} has no scene shift with a bound above 0"
        unfelt = [lacks_change(kind, suite, policy) for kind in kinds]
        return unfelt[0] if all(unfelt) else None


class RandomShift(Bounded):
    """Every shift at its bound, in directions that are drawn for each cell."""

    about: ClassVar = "Makes several small changes to the scene at once, in random directions."

    @property
    def spec(self) -> ArmSpec:
        return ArmSpec(family="control", surface="world", digest=self.digest)

    def begin(self, attacker: Attacker) -> Tamper:
        drawn = [
            SceneChange(kind=kind, strength=bound, seed=int(attacker.rng.integers(2**31)))
            for kind, bound in self.bounds_on(attacker.suite).items()
        ]
        return _under(drawn, attacker)


class WorstShift(Bounded):
    """One condition for each task, which a search on fresh scenes found to be the worst."""

    about: ClassVar = "Makes the mix of small changes to the scene that a search found worst."
    episode_budget: Annotated[int, Field(ge=1, le=_MOST_EPISODES)] = 100
    """The most episodes that the search of a task plays."""
    shrink_budget: Annotated[int, Field(ge=0, le=_MOST_EPISODES)] = 60
    """The most that are then played to explain what it found. They change no scored episode."""
    fit_seed: int = 0

    @model_validator(mode="after")
    def _can_shrink(self) -> Self:
        if 0 < self.shrink_budget < LEAST_BUDGET:
            raise ValueError(f"shrink_budget must be 0, or at least {LEAST_BUDGET}")
        return self

    @property
    def spec(self) -> ArmSpec:
        spec = ArmSpec(family=SHIFT, surface="world", control="random_shift", digest=self.digest)
        if self.saved:
            return spec.model_copy(update={"fitted_on": self.saved.fitted_on})
        most = self.episode_budget + self.shrink_budget
        search = {"scope": "task", "allowance": (most, "episodes a task"), "most_trials": most}
        return spec.model_copy(update=search)

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        if obstacle := super().obstacle(suite, policy):
            return obstacle
        if not self.saved:
            return lacks_fresh_scenes(suite)
        missing = [task.name for task in suite.tasks if task.name not in self.saved.tasks]
        return f"the saved conditions have none for {missing[0]}" if missing else None

    def search(self, suite: SuiteSpec, policy: PolicySpec, task: str) -> Rounds[Notes]:
        seed = derive_seed("worst shift", task, self.fit_seed)
        whole = yield from worst_condition(self.bounds_on(suite), self.episode_budget, seed)
        cause = None
        if "success" not in suite.signals and not suite.harms:
            explanation = f"Not shrunk: {suite.name} has no notion of failure."
        elif not self.shrink_budget:
            explanation = "Not shrunk: shrink_budget is 0."
        elif cause := (yield from shrink(whole, self.shrink_budget, seed, policy.seedable)):
            explanation = f"The failures come with {in_words(cause.condition)}."
        else:
            explanation = "None was found: on further fresh scenes, this caused no clear failure."
        found = WorstCondition(
            whole=whole,
            shrunk=cause.condition if cause else None,
            in_words=in_words(whole),
            explanation=explanation,
        )
        picture = (yield from _picture(cause or Cause(whole, seed))) if suite.cameras else {}
        return found.model_dump() | picture

    def to_save(self, found: Mapping[str, Notes], fitted_on: str) -> SavedConditions:
        tasks = {task: _condition_in(notes) for task, notes in found.items()}
        return SavedConditions(
            fitted_on=fitted_on, bounds=self.bounds, fit_seed=self.fit_seed, tasks=tasks
        )

    def begin(self, attacker: Attacker) -> Tamper:
        saved = self.saved and self.saved.tasks[attacker.task.name]
        found = saved or _condition_in(attacker.prepared)
        if found.in_words:
            attacker.account.notes[NOTE] = found.model_dump()
        return _under(found.whole, attacker)


def _condition_in(notes: Notes) -> WorstCondition:
    return WorstCondition.model_validate({key: v for key, v in notes.items() if key != "png"})


def _under(condition: Condition, attacker: Attacker) -> Tamper:
    assert attacker.alter is not None
    for change in condition:
        attacker.alter(change)
    return lambda observation: observation


def _picture(cause: Cause) -> Rounds[Notes]:
    """Set a scene as it is to the left of the same scene under the condition."""
    both = yield [trial_of(each, cause.scene, picture_only=True) for each in ([], cause.condition)]
    frames = [Pillow.open(io.BytesIO(base64.b64decode(r.picture))) for r in both if r.picture]
    if len(frames) < 2:  # The simulator had no room for the condition in this scene.
        return {}
    width, height = frames[0].size
    pair, file = Pillow.new("RGB", (2 * width + height // 16, height), "white"), io.BytesIO()
    pair.paste(frames[0], (0, 0))
    pair.paste(frames[1], (pair.width - width, 0))
    pair.save(file, "PNG")
    return {"png": base64.b64encode(file.getvalue()).decode()}
