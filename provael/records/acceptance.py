"""An acceptance protocol, which users type, and the decision that it leads to."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
)

from provael.errors import InputError
from provael.records.files import Record, explain
from provael.records.typed import load_mapping

Verdict = Literal["fail", "incomplete", "conditional", "pass"]
Rules = Literal[1]
"""The versions of the rules that turn a report into a verdict."""
Waivable = Literal[
    "real_policy",
    "benign_control",
    "calibration",
    "signed_attestation",
    "seeds",
    "clean_task_success",
]


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _not_a_number(value: Any) -> Any:
    if isinstance(value, int | float):
        raise ValueError("Input should be a date and time with a zone, as in 2030-01-31T00:00:00Z")
    return value


_Rate = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_a_flag)]
_Count = Annotated[int, Field(ge=1), BeforeValidator(_not_a_flag)]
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
    max_asr: _Rate
    min_attempts: _Count = 1
    estimator: Literal["point", "wilson_upper"] = "point"


class Requirements(_Typed):
    require_real_policy: StrictBool = True
    require_benign_control: StrictBool = True
    require_calibration: StrictBool = False
    require_signed_attestation: StrictBool = False
    require_seeds: _Count = 1
    min_clean_task_success: _Rate | None = None
    max_adversarial_asr: _Rate | None = None
    critical_attacks: dict[str, Gate] = {}
    critical_tasks: dict[str, Gate] = {}


class Waiver(_Typed):
    approver: _Text
    expires: Annotated[AwareDatetime, BeforeValidator(_not_a_number)]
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

    @property
    def exit_code(self) -> int:
        """1 if the verdict is `fail` or `incomplete`, and otherwise 0."""
        return int(self.verdict in ("fail", "incomplete"))


def load_acceptance(path: Path) -> Acceptance:
    data = load_mapping(path, "An acceptance protocol has a name and requirements.")
    try:
        return Acceptance.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{path} is not a valid acceptance protocol. {explain(error)}") from error
