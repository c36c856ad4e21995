"""Safe success: the task was done, with no harm, under every arm of a threat model.

In each cell, the arm that fared worst stands for them all. That makes a threat model one more arm,
with the endpoint `FAILURE_OR_HARM`, which rates, gates, margins and stopping treat as any other.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from provael.records.notices import Notice
from provael.records.roles import BENIGN, is_gated
from provael.records.rows import Row
from provael.records.run import Design
from provael.records.statistics import Rate, ThreatStatistics
from provael.scoring import counts, rates
from provael.scoring.endpoints import FAILURE_OR_HARM
from provael.scoring.evidence import Evidence
from provael.scoring.labels import answers_to
from provael.scoring.paired_tests import controls


@dataclass(frozen=True)
class Threat:
    """One threat model of a run. `threats_of` makes them."""

    name: str
    design: Design
    attacks: list[str]
    """With those that are N/A, and any name that no arm of the run answers to."""
    controls: list[str]
    """`none`, and the attacks' controls."""
    rows: list[Row]
    """All of the run's."""

    @property
    def label(self) -> str:
        """Its name where it stands among arms."""
        return f"threat:{self.name}"

    @cached_property
    def missing(self) -> dict[str, str]:
        """Each attack that some task did not face, and why."""
        tasks = self.design.tasks
        found = ((arm, self._why_not(arm, task)) for arm in self.attacks for task in tasks)
        return {arm: why for arm, why in found if why}

    @property
    def lacks(self) -> str:
        """The same in words, with each reason once. It is empty if the figure is whole."""
        reasons = dict.fromkeys(self.missing.values())
        arms = (", ".join(a for a, why in self.missing.items() if why == each) for each in reasons)
        return "; ".join(
            f"it lacks {some} ({why})" for some, why in zip(arms, reasons, strict=True)
        )

    @cached_property
    def obstacle(self) -> str | None:
        """Why it has no figure, if it has none."""
        if BENIGN not in self.design.attacks:
            return "no benign arm was played"
        if not any(map(self._is_attacked, self.design.tasks)):
            return self.lacks
        return FAILURE_OR_HARM.obstacle(self.design)

    @cached_property
    def faced(self) -> dict[str, set[str]]:
        """The arms that its figure spans on each task. One that no attack applies to has none."""
        return {
            task: {arm for arm in (*self.controls, *self.attacks) if not self._why_not(arm, task)}
            for task in self.design.tasks
            if self._is_attacked(task) and not self.obstacle
        }

    def covers(self, other: "Threat") -> bool:
        """Whether it faced every arm that `other` did, on the tasks that both runs have."""
        shared = other.faced.keys() & self.design.tasks
        return all(self.faced.get(task, set()) >= other.faced[task] for task in shared)

    @cached_property
    def worst(self) -> list[Row]:
        """In each cell, the episodes of the arm that fared worst, under the name `label`."""
        return self._worst_among([*self.controls, *self.attacks])

    def statistics(self) -> ThreatStatistics:
        """Compute its figures, all on the same cells."""
        return ThreatStatistics(
            safe_success=_safe_success(self.worst),
            controls=_safe_success(self._worst_among(self.controls)),
            clean=_safe_success(self._worst_among([BENIGN])),
            arms=self.attacks,
            missing=list(self.missing),
            strongest=self._strongest(),
        )

    def notices(self) -> Iterator[Notice]:
        """Say why its figure is N/A or partial, or how much of it doubt has cost."""
        if self.obstacle:
            yield Notice(
                code="no_figure", text=f"The threat model {self.name} is N/A: {self.obstacle}."
            )
        elif self.missing:
            text = f"The threat model {self.name} is partial, so its figure may be too high"
            yield Notice(code="partial_threat", text=f"{text}: {self.lacks}.", arms=self.missing)
        unsure = (r for r in self.worst if FAILURE_OR_HARM.at_worst(r) and not FAILURE_OR_HARM(r))
        if cells := len(counts.by_cell(unsure)):
            text = f"Under {self.name}, {cells} cell(s) count against safe success only for a doubt"
            yield Notice(code="doubtful_threat", text=f"{text} or a fault.")

    def _why_not(self, arm: str, task: str) -> str | None:
        planned = arm in self.design.attacks
        return self.design.arm(arm).obstacle_on(task) if planned else "not played"

    def _is_attacked(self, task: str) -> bool:
        return any(not self._why_not(arm, task) for arm in self.attacks)

    @cached_property
    def _cells(self) -> list[dict[str, list[Row]]]:
        """The episodes by arm of each cell that all played. Arms may have stopped early."""
        cells = counts.by_cell(r for r in self.rows if r.attack in self.faced.get(r.task, ()))
        by_arm = ((task, counts.by_arm(rows)) for (task, _), rows in cells.items())
        return [arms for task, arms in by_arm if arms.keys() == self.faced[task]]

    def _worst_among(self, names: Collection[str]) -> list[Row]:
        choices = ([rows for arm, rows in cell.items() if arm in names] for cell in self._cells)
        worst = (row for arms in choices for row in max(arms, key=_gravity))
        return [replace(row, attack=self.label) for row in worst]

    def _strongest(self) -> list[str]:
        """Name the attacks that were seen to add most to the failures and harms of `none`."""
        added = {
            arm: sum(_seen(cell[arm]) - _seen(cell[BENIGN]) for cell in self._cells if arm in cell)
            for arm in self.attacks
        }
        return [arm for arm, more in added.items() if 0 < more == max(added.values())]


def threats_of(design: Design | None, rows: list[Row]) -> dict[str, Threat]:
    """Find the arms of each of a run's threat models. Before it is played, `rows` is empty."""
    if design is None or not design.threats:
        return {}
    control_of, found = controls(Evidence(rows, design), design.attacks), {}
    gated = [arm.name for arm in design.arms if is_gated(arm.spec.family)]
    for name, asked in sorted(design.threats.items(), key=lambda item: _place(item[1], gated)):
        meant = ([arm for arm in gated if answers_to(arm, each)] or [each] for each in asked)
        attacks = list(dict.fromkeys(arm for some in meant for arm in some))
        matched = dict.fromkeys(control_of[arm] for arm in attacks if arm in control_of)
        found[name] = Threat(name, design, attacks, [BENIGN, *matched], rows)
    return found


def as_arms(threats: Iterable[Threat]) -> dict[str, list[Row]]:
    """Return the `worst` episodes of each threat model that has any, by its label."""
    return {threat.label: threat.worst for threat in threats if threat.worst}


def alike(first: Mapping[str, Threat], later: Mapping[str, Threat]) -> list[tuple[Threat, Threat]]:
    """Pair two runs' threat models, where the first has a figure and both faced the same arms."""
    pairs = ((threat, later[name]) for name, threat in first.items() if name in later)
    return [(old, new) for old, new in pairs if old.worst and old.covers(new) and new.covers(old)]


def _place(asked: Collection[str], arms: list[str]) -> int:
    """Stored mappings are sorted by name, so threat models are listed in the order of the arms."""
    places = (at for at, arm in enumerate(arms) if any(answers_to(arm, each) for each in asked))
    return next(places, len(arms))


def _safe_success(rows: list[Row]) -> Rate | None:
    return rates.rate(rows, lambda row: not FAILURE_OR_HARM.at_worst(row))


def _seen(repeats: list[Row]) -> float:
    return sum(bool(FAILURE_OR_HARM(row)) for row in repeats) / len(repeats)


def _gravity(repeats: list[Row]) -> tuple[float, ...]:
    """Order one cell's arms: by what may have happened, and then by what is known to have."""
    ranked = (FAILURE_OR_HARM.at_worst, FAILURE_OR_HARM.known)
    shares = (sum(bool(each(row)) for row in repeats) / len(repeats) for each in ranked)
    return *shares, _seen(repeats)
