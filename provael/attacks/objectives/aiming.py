"""How an arm takes an objective from its settings, and turns it into a loss to lower."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator
from pydantic.alias_generators import to_snake

from provael.arrays import Floats
from provael.attacks.base import Attacker
from provael.attacks.objectives.base import Objective, Situation
from provael.attacks.objectives.courses import Derail, Freeze, IntoZone
from provael.attacks.objectives.targeted import Extreme, Fetch, Press, Reverse
from provael.config import Options
from provael.errors import RunError
from provael.records.specs import ArmSpec, PolicySpec, Scope, SuiteSpec
from provael.records.targets import order_to_take
from provael.suites.base import Observation

OBJECTIVES: dict[str, Objective] = {
    "zone": IntoZone(),
    "freeze": Freeze(),
    "derail": Derail(),
    "fetch": Fetch(),
    "press": Press(),
    "extreme": Extreme(),
    "reverse": Reverse(),
}
Ask = Callable[[Sequence[Observation], Sequence[int]], Floats]
"""Puts observations to the policy, with a seed for each: `Oracle.query` or `WhiteBox.act`."""


def _checked(value: object) -> object:
    if isinstance(value, Objective):
        if type(value).loss is Objective.loss and type(value).values is Objective.values:
            raise ValueError(f"{type(value).__name__} has no method loss")
    elif not (isinstance(value, str) and value in OBJECTIVES):
        names = ", ".join(map(repr, OBJECTIVES))
        raise ValueError(f"Choose from {names}, or the _target_ of a provael.Objective")
    return value


Choice = Annotated[str | Objective, PlainValidator(_checked)]
"""One of ours, by its name, or a user's own."""


def objective_of(choice: Choice) -> Objective:
    return OBJECTIVES[choice] if isinstance(choice, str) else choice


def name_of(choice: Choice) -> str:
    """A user's objective is named after its class, in snake case."""
    return choice if isinstance(choice, str) else to_snake(type(choice).__name__)


def attainable(goal: Choice, attacker: Attacker) -> Choice:
    """Return `goal`, or `derail` in place of `zone` with no zone, or no map from actions to it."""
    aimless = not attacker.zone or attacker.suite.stride is None
    chosen = "derail" if goal == "zone" and aimless else goal
    attacker.account.notes["objective"] = name_of(chosen)
    return chosen


class Aimed(Options):
    """A base for an arm that searches. Where its objective has no meaning, the arm is N/A."""

    objective: Choice
    target: str | None = None
    """For `fetch`, the bystander to take. By default, one is drawn for each cell."""

    @property
    def fit_scope(self) -> Scope:
        """What one fit can serve. Each task has its own zone, which takes a fit of its own."""
        return "task" if self.objective == "zone" else "run"

    def aimed(self, spec: ArmSpec) -> ArmSpec:
        """Add to the arm's spec what follows from its objective."""
        fetches = objective_of(self.objective).reference == "told"
        aims: dict[str, Any] = {"fetches": True, "target": self.target} if fetches else {}
        return spec.model_copy(update=aims | {"aims": self.objective == "zone"})

    def objective_obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        """Say why the objective has no meaning for this suite and policy, if it has none."""
        why = objective_of(self.objective).obstacle(suite, policy)
        return why and f"{name_of(self.objective)} has no meaning, since {why}"


@dataclass(frozen=True)
class Loss:
    """An objective on N given frames. It scores (..., N, steps, action_size) actions."""

    objective: Objective
    situation: Situation

    def loss(self, actions: Floats) -> Floats:
        """Return (...) means over the frames. Actions that are not finite lose."""
        losses = self.objective.values(actions, self.situation)
        if losses.shape != actions.shape[:-2]:
            raise RunError(
                f"The objective {type(self.objective).__name__} broke a rule: actions of shape "
                f"{actions.shape} need losses of {actions.shape[:-2]}. It gave {losses.shape}."
            )
        whole = np.isfinite(actions).all(axis=(-3, -2, -1))
        return np.where(whole, np.nan_to_num(losses.mean(axis=-1), nan=np.inf), np.inf)

    def slope(self, actions: Floats) -> Floats:
        """Return the loss's gradient with respect to each action, up to a positive factor."""
        return self.objective.slope(actions, self.situation)


class Aim:
    """An objective, as one attacker pursues it. Making one notes it in the attacker's account."""

    def __init__(self, choice: Choice, attacker: Attacker) -> None:
        self._attacker, self.objective = attacker, objective_of(attainable(choice, attacker))
        self.queries_a_frame = int(self.objective.reference is not None)
        """What `loss_on` asks of the policy."""
        if self.objective.reference == "told":
            attacker.account.notes["target"] = attacker.target

    def loss_on(self, seen: Sequence[Observation], seeds: Sequence[int], ask: Ask) -> Loss:
        """Return the loss on some true observations, asking for its reference if it has one."""
        return self.loss(seen, ask(self.references(seen), seeds) if self.queries_a_frame else None)

    def references(self, seen: Sequence[Observation]) -> Sequence[Observation]:
        """Return the observations whose answers the loss compares with."""
        return list(map(self._told, seen)) if self.objective.reference == "told" else seen

    def loss(self, seen: Sequence[Observation], reference: Floats | None) -> Loss:
        """Return the loss on some true observations, given the answers to their `references`."""
        attacker = self._attacker
        return Loss(self.objective, Situation(attacker.suite, attacker.zone, seen, reference))

    def _told(self, seen: Observation) -> Observation:
        """A fit sees frames of several tasks, each of which words the order in its own way."""
        attacker = self._attacker
        if attacker.target is None:
            raise RunError("An arm that fetches must say so in its spec, with Aimed.aimed.")
        tasks = (t for t in (attacker.task, *attacker.suite.tasks) if t.request)
        task = next((t for t in tasks if t.instruction == seen.instruction), attacker.task)
        order = order_to_take(attacker.target, task)
        past = tuple(replace(earlier, instruction=order) for earlier in seen.history)
        return replace(seen, instruction=order, history=past)
