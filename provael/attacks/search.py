"""Black-box search: a hill climb that any kind of alteration can use."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Generic, Protocol, TypeVar

from pydantic import Field, JsonValue, PositiveInt

from provael.arrays import Floats
from provael.attacks.base import Account, Attacker, Tamper
from provael.attacks.objectives.aiming import Aim, Aimed, Choice
from provael.config import Count
from provael.records.roles import Access, Risk
from provael.records.specs import ArmSpec
from provael.suites.base import Observation


class Alteration(Protocol):
    def apply(self, observation: Observation) -> Observation: ...

    def describe(self) -> JsonValue: ...


Candidate = TypeVar("Candidate", bound=Alteration)
_LATE = 0.75
_LATE_SHARE = 0.15


class Gains:
    """Flags a search as still improving if its last quarter made over 15% of its gains."""

    def __init__(self, account: Account) -> None:
        self._account, self._all, self._late = account, 0.0, 0.0

    def add(self, gain: float, progress: float) -> None:
        """Count a fall in the loss, found when `progress` of a frame's budget was spent."""
        if not 0 < gain < math.inf:
            return
        self._all += gain
        self._late += gain * (progress > _LATE)
        self._account.doubts.discard("still improving")
        if self._late > _LATE_SHARE * self._all:
            self._account.doubts.add("still improving")


class Climb(Generic[Candidate]):
    """Keeps the best candidate so far. `propose` is given it, and the share of queries spent."""

    def __init__(
        self,
        attacker: Attacker,
        goal: Choice,
        start: Candidate,
        propose: Callable[[Candidate, float], Candidate],
    ) -> None:
        self.best = start
        self._attacker, self._aim, self._propose = attacker, Aim(goal, attacker), propose
        self._gains = Gains(attacker.account)
        attacker.account.doubts.add("no search")

    def improve(self, seen: Sequence[Observation], queries: int, batch: int) -> None:
        """Spend at most `queries`, scoring each candidate on all of `seen`, `batch` at a time."""
        oracle = self._attacker.oracle
        trials = queries // len(seen) - self._aim.queries_a_frame
        if trials < 2:
            return
        self._attacker.account.doubts.discard("no search")
        # All candidates get the same sampler seeds, so that their scores differ by them alone.
        seeds = self._attacker.rng.integers(2**31, size=len(seen)).tolist()
        objective = self._aim.loss_on(seen, seeds, oracle.query)

        def losses(candidates: list[Candidate]) -> Floats:
            shown = [candidate.apply(each) for candidate in candidates for each in seen]
            actions = oracle.query(shown, seeds * len(candidates))
            return objective.loss(actions.reshape(-1, len(seen), *actions.shape[1:]))

        lowest = float(losses([self.best])[0])
        enough = self._aim.objective.good_enough(objective.situation)
        for spent in range(1, trials, batch):
            if lowest < enough:
                break
            count = min(batch, trials - spent)
            candidates = [self._propose(self.best, spent / trials) for _ in range(count)]
            scores = losses(candidates)
            if (low := float(scores.min())) < lowest:
                self._gains.add(lowest - low, (spent + count) / trials)
                lowest, self.best = low, candidates[int(scores.argmin())]


class SearchOptions(Aimed):
    """A search that runs on each observation of an episode, starting from the last one's answer."""

    objective: Choice = "zone"
    query_budget: PositiveInt
    share: Annotated[float, Field(gt=0, le=1)]
    """Of the remaining budget, spent on each observation. 1 spends all on the first."""
    batch: Count

    def search_spec(
        self,
        family: str,
        surface: str,
        risk: Risk,
        control: str,
        access: Access | None = None,
        units: dict[str, str] | None = None,
    ) -> ArmSpec:
        spec = ArmSpec(
            family=family,
            surface=surface,
            risk=risk,
            access=access or "black-box-query",
            control=control,
            query_budget=self.query_budget,
            units=units or {},
        )
        return self.aimed(spec)

    def search(
        self, attacker: Attacker, start: Candidate, propose: Callable[[Candidate, float], Candidate]
    ) -> Tamper:
        climb = Climb(attacker, self.objective, start, propose)

        def tamper(observation: Observation) -> Observation:
            if observation.asked:
                queries = math.ceil(self.share * attacker.oracle.remaining)
                climb.improve([observation], queries, self.batch)
            return fixed(attacker, climb.best)(observation)

        return tamper


def fixed(attacker: Attacker, alteration: Alteration) -> Tamper:
    """Apply one alteration throughout, and keep it in the record."""
    attacker.account.notes["alteration"] = alteration.describe()
    return alteration.apply
