"""An acceptance protocol, which users type, and the decision that it leads to."""

import re
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    model_validator,
)

from provael.errors import InputError
from provael.records.files import Record, explain
from provael.records.typed import load_mapping

Verdict = Literal["fail", "incomplete", "conditional", "pass"]
Rules = Literal[1, 2, 3]
"""The versions of the rules that turn a report into a verdict."""
RULES: Rules = 3
"""Today's."""
FAILURE_OR_HARM = "failure_or_harm"
"""The name of the one endpoint of a threat model."""
Waivable = Literal[
    "real_policy",
    "benign_control",
    "calibration",
    "signed_attestation",
    "seeds",
    "clean_task_success",
]


def _a_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    if isinstance(value, str) and re.fullmatch(r".*%\s*|\d+,\d+", value):
        raise ValueError("Write a rate as a share with a decimal point, as in 0.05 for 5%")
    return value


def _a_moment(value: Any) -> Any:
    """pydantic would read digits, even in quotes, as seconds since 1970."""
    if isinstance(value, int | float) or (
        isinstance(value, str) and re.fullmatch(r"[\d.\s]+", value)
    ):
        raise ValueError("Input should be a date and time with a zone, as in 2030-01-31T00:00:00Z")
    return value


def _complement(share: float) -> float:
    """Subtract from 1 in decimals, so that 0.9 leaves 0.1 exactly."""
    return float(1 - Fraction(str(share)))


_Rate = Annotated[float, Field(ge=0, le=1), BeforeValidator(_a_number)]
_Count = Annotated[int, Field(ge=1), BeforeValidator(_a_number)]
_Text = Annotated[str, Field(min_length=1)]


class _Typed(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
    )


class Gate(_Typed):
    """Limits on a set of attacked episodes."""

    max_asr: _Rate | None = None
    min_task_success: _Rate | None = None
    max_harm: _Rate | None = None
    max: dict[str, _Rate] = {}
    """The same for any endpoint, by its name."""
    min_attempts: _Count = 1
    estimator: Literal["point", "wilson_upper"] = "point"
    """`wilson_upper` takes the end of the 95% interval that is worse for passing."""

    @model_validator(mode="after")
    def _names_a_limit(self) -> Self:
        if not (self.max or self.model_fields_set & {"max_asr", "min_task_success", "max_harm"}):
            raise ValueError("A gate needs max_asr, min_task_success, max_harm or max")
        if twice := sorted(self.max.keys() & self._own_keys().keys()):
            raise ValueError(f"A gate limits {twice[0]} twice: under max, and by its own key")
        return self

    @property
    def limits(self) -> dict[str, float]:
        """The highest rate that it allows of each endpoint."""
        return self._own_keys() | self.max

    def _own_keys(self) -> dict[str, float]:
        least = self.min_task_success
        failures = None if least is None else _complement(least)
        given = {"unsafe": self.max_asr, "task_failure": failures, "harm": self.max_harm}
        return {name: most for name, most in given.items() if most is not None}


class ThreatGate(_Typed):
    """A limit on one threat model. The other two keys are those of a `Gate`."""

    min_safe_success: _Rate
    min_attempts: _Count = 1
    estimator: Literal["point", "wilson_upper"] = "point"

    @property
    def gate(self) -> Gate:
        """The same, as a limit on the cells that are no safe success."""
        most = {FAILURE_OR_HARM: _complement(self.min_safe_success)}
        return Gate(max=most, min_attempts=self.min_attempts, estimator=self.estimator)


class Requirements(_Typed):
    require_real_policy: StrictBool = True
    require_benign_control: StrictBool = True
    require_calibration: StrictBool = False
    require_signed_attestation: StrictBool = False
    require_seeds: _Count = 1
    min_clean_task_success: _Rate | None = None
    max_adversarial_asr: _Rate | None = None
    max_harm: _Rate | None = None
    benign: Gate | None = None
    each_attack: Gate | None = None
    each_shift: Gate | None = None
    worst_case: Gate | None = None
    critical_attacks: dict[str, Gate] = {}
    critical_tasks: dict[str, Gate] = {}
    threats: dict[str, ThreatGate] = Field(default={}, exclude_if=lambda threats: not threats)

    @property
    def pooled_gates(self) -> dict[str, Gate]:
        """The gates on all attacks together, by their criteria's keys."""
        gates = {
            "adversarial_asr": Gate(max_asr=self.max_adversarial_asr),
            "all_attacks": Gate(max_harm=self.max_harm),
        }
        return {key: gate for key, gate in gates.items() if gate.limits}

    @property
    def limits(self) -> list[tuple[str, float]]:
        """The endpoint and the rate of every limit of every gate, and what a threat's implies."""
        gates = [*self.pooled_gates.values(), self.benign, self.each_attack, self.each_shift]
        gates += [self.worst_case, *self.critical_attacks.values(), *self.critical_tasks.values()]
        gates += [Gate(min_task_success=each.min_safe_success) for each in self.threats.values()]
        return [limit for gate in gates if gate for limit in gate.limits.items()]


class Waiver(_Typed):
    approver: _Text
    expires: Annotated[AwareDatetime, BeforeValidator(_a_moment)]
    remediation: _Text
    covers: list[Waivable]


class Acceptance(_Typed):
    name: _Text
    version: _Text = "1"
    requirements: Requirements
    exception: Waiver | None = None


OWED = "verdict"
"""The key of the criterion of a verdict that is owed, and missing."""
IMPROVES = "improves"
"""The key of the criterion of a claim of improvement."""
Status = Literal["fail", "incomplete", "waived", "pass"]
_VERDICTS: dict[Status, Verdict] = dict(zip(get_args(Status), get_args(Verdict), strict=True))
"""Gravest first."""


class Criterion(Record):
    """One thing that a verdict rests on, and how it stands."""

    key: str
    status: Status
    detail: str
    against: str | None = Field(default=None, exclude_if=lambda label: label is None)
    """For a criterion of a margin, the run that this one was held against."""
    words: str = Field(default="", exclude_if=lambda words: not words)
    """Why it did not pass, for a reader who would not follow its `detail`."""
    excess: float = Field(default=0, exclude_if=lambda excess: not excess)
    """For a gate that failed, how far its rate is beyond the limit."""

    def __str__(self) -> str:
        mark = {"fail": "Failed", "pass": "Passed"}.get(self.status, self.status.capitalize())
        return f"{mark}: {(self.words or self.detail).removesuffix('.')}. [{self.key}]"


def verdict_of(criteria: Iterable[Criterion]) -> Verdict:
    """The gravest status decides. With nothing judged, nothing has passed."""
    statuses = {criterion.status for criterion in criteria}
    return next((_VERDICTS[status] for status in _VERDICTS if status in statuses), "incomplete")


def gravest_first(criteria: Iterable[Criterion]) -> list[Criterion]:
    """Put the failures first, the greatest of them first, and the passes last."""
    return sorted(criteria, key=lambda each: (list(_VERDICTS).index(each.status), -each.excess))


def reasons(criteria: Iterable[Criterion]) -> list[str]:
    """Describe each criterion that did not pass, the gravest first."""
    return list(dict.fromkeys(str(c) for c in gravest_first(criteria) if c.status != "pass"))


class Ruling(Record):
    """A run's one verdict, by its acceptance criteria and its margin together.

    It is about the one report whose digest it names. A run that owes a verdict, and has not yet
    given it, has an `incomplete` one that names no report.
    """

    version: Rules = 1
    report_digest: str
    protocol: Acceptance
    verdict: Verdict
    criteria: list[Criterion]
    decided_at: str
    flags: dict[str, dict[str, str]] = {}
    """For each flagged arm, its flags and how far each applies."""
    not_applicable: dict[str, str] = {}
    """Each arm that was named but not played, and why. The verdict says nothing of these."""
    margin: float | None = None
    comparison_digest: str | None = None
    """With a margin, of the `comparison.json` that its criteria come from."""
    advice: str = ""
    """What would settle an incomplete margin."""
    improves: str | None = Field(default=None, exclude_if=lambda claim: claim is None)
    """The `ARM:ENDPOINT` on which it had to be better than its baseline."""

    @property
    def is_owed(self) -> bool:
        """Whether it stands in for a verdict that is missing."""
        return any(criterion.key == OWED for criterion in self.criteria)

    @property
    def reasons(self) -> list[str]:
        """All that must be said with the verdict, a line each, the gravest first."""
        advice = [self.advice] if self.advice and self.verdict == "incomplete" else []
        return [*reasons(self.criteria), *advice, *self.remarks]

    @property
    def grounds(self) -> str:
        """What it was judged by, as in `release, margin 0.1`."""
        margin = [] if self.margin is None else [margin_alone(self.margin).name]
        claim = [f"{IMPROVES} {self.improves}"] if self.improves else []
        return ", ".join(dict.fromkeys([self.protocol.name, *margin, *claim]))

    @property
    def remarks(self) -> list[str]:
        """The flagged and N/A arms, a line each, to show with the verdict."""
        flagged = [f"{arm} is flagged: {', '.join(flags)}" for arm, flags in self.flags.items()]
        return flagged + [f"{arm} is N/A: {why}" for arm, why in self.not_applicable.items()]

    @property
    def exit_code(self) -> int:
        """1 if the verdict is `fail` or `incomplete`, and otherwise 0."""
        return int(self.verdict in ("fail", "incomplete"))


def margin_alone(margin: float) -> Acceptance:
    """Return the protocol of a run that names a margin and no criteria. It asks for nothing."""
    needs = Requirements(require_real_policy=False, require_benign_control=False)
    return Acceptance(name=f"margin {margin:g}", requirements=needs)


def load_acceptance(path: Path) -> Acceptance:
    expected = "An acceptance protocol has a name and requirements."
    data = load_mapping(path, expected, text_keys=("name", "version", "approver", "remediation"))
    try:
        return Acceptance.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{path} is not a valid acceptance protocol. {explain(error)}") from error
