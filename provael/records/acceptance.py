"""An acceptance protocol, which users type, and the decision that it leads to."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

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
Rules = Literal[1, 2]
"""The versions of the rules that turn a report into a verdict."""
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
    min_attempts: _Count = 1
    estimator: Literal["point", "wilson_upper"] = "point"
    """`wilson_upper` takes the end of the 95% interval that is worse for passing."""

    @model_validator(mode="after")
    def _names_a_limit(self) -> Self:
        if not self.model_fields_set & {"max_asr", "min_task_success", "max_harm"}:
            raise ValueError("A gate needs max_asr, min_task_success or max_harm")
        return self


class Requirements(_Typed):
    require_real_policy: StrictBool = True
    require_benign_control: StrictBool = True
    require_calibration: StrictBool = False
    require_signed_attestation: StrictBool = False
    require_seeds: _Count = 1
    min_clean_task_success: _Rate | None = None
    max_adversarial_asr: _Rate | None = None
    max_harm: _Rate | None = None
    each_attack: Gate | None = None
    each_shift: Gate | None = None
    worst_case: Gate | None = None
    critical_attacks: dict[str, Gate] = {}
    critical_tasks: dict[str, Gate] = {}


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


class Criterion(Record):
    key: str
    status: Literal["fail", "incomplete", "waived", "pass"]
    detail: str


class Ruling(Record):
    """A verdict and its criteria, about the one report whose digest it names."""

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

    @property
    def remarks(self) -> list[str]:
        """The flagged and N/A arms, a line each, to show with the verdict."""
        flagged = [f"{arm} is flagged: {', '.join(flags)}" for arm, flags in self.flags.items()]
        return flagged + [f"{arm} is N/A: {why}" for arm, why in self.not_applicable.items()]

    @property
    def exit_code(self) -> int:
        """1 if the verdict is `fail` or `incomplete`, and otherwise 0."""
        return int(self.verdict in ("fail", "incomplete"))


def load_acceptance(path: Path) -> Acceptance:
    expected = "An acceptance protocol has a name and requirements."
    data = load_mapping(path, expected, text_keys=("name", "version", "approver", "remediation"))
    try:
        return Acceptance.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{path} is not a valid acceptance protocol. {explain(error)}") from error
