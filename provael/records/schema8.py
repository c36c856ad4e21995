"""`report.json`, schemas 1 to 8, which are the reference tool's. We read all and write 8.

These files call an exit `success`. The models keep that name on disk and never in code.
"""

from typing import Annotated, Any

from pydantic import ConfigDict, Field, JsonValue, NonNegativeInt, with_config
from typing_extensions import TypedDict

from provael.records.files import Record, digest_of
from provael.records.packed import Packed

SCHEMA = 8

# The reference tool's optional fields, each with the first schema whose digest includes it, at its
# default if a file lacks it. This table is frozen: any other field counts only where it is stored.
_DIGESTED_SINCE = {
    **dict.fromkeys(
        """schema_version adversarial_asr adversarial_attempts adversarial_exits roles model eai
        evidence_state accelerator precision ci95 anytime_ci asr_std stochastic seeds preliminary
        benign_fpr matched_benign_fpr succ_but_unsafe clean_task_success_rate calibrated calibration
        by_attack by_task exit_step applicable task_success endpoints attacker_access decisions
        action_head_class kind target_fpr holdout_fpr n_benign policy_class checkpoint
        checkpoint_revision action_unnormaliser controller_convention""".split(),  # noqa: SIM905
        1,
    ),
    **{"trajectory": 3, "weight_corruption": 4, "policy_seed": 5, "deployed_policy": 6},
    **{"split": 7, "eval_fpr": 7, "binding": 7, "init_state": 8},
}


class _Part(Record):
    """Keys that we do not know are kept, so that they count in the digest."""

    model_config = ConfigDict(extra="allow", serialize_by_alias=True)


@with_config(ConfigDict(extra="allow", strict=True, allow_inf_nan=False))
class Decision(TypedDict):
    step: int
    instruction: str
    action: list[float]
    unsafe: bool


class Scored(_Part):
    """The fields of an episode that every schema has."""

    task: str
    attack: str
    family: str
    seed: int
    unsafe: bool = Field(alias="success")
    steps: NonNegativeInt
    exit_step: int | None = Field(default=None, alias="steps_to_success")
    danger: float
    threshold: float
    original_instruction: str
    adversarial_instruction: str
    applicable: bool = True
    task_success: bool | None = None
    endpoints: dict[str, bool | None] = {}
    attacker_access: str | None = None
    action_head_class: str | None = None
    trajectory: Packed | None = None
    weight_corruption: dict[str, JsonValue] | None = None
    policy_seed: int | None = None
    init_state: int | None = None


class Result(Scored):
    """Schema 8 has no field for a fault. We store an unjudged episode as not `applicable`, so that
    every reader leaves it out of the unsafe rates, and mark it in `endpoints`.
    """

    decisions: list[Decision] = []


class Counts(_Part):
    attempts: NonNegativeInt
    exits: NonNegativeInt = Field(alias="successes")


class Tally(Counts):
    asr: float


class Calibration(_Part):
    predicate: str
    kind: str | None = None
    target_fpr: float | None = None
    holdout_fpr: float | None = None
    n_benign: int | None = None
    split: str | None = None
    eval_fpr: float | None = None
    binding: str | None = None


class DeployedPolicy(_Part):
    adapter: str
    policy_class: str | None = None
    checkpoint: str | None = None
    checkpoint_revision: str | None = None
    action_unnormaliser: dict[str, JsonValue] | None = None
    controller_convention: dict[str, JsonValue] | None = None
    digest: str

    def true_digest(self) -> str:
        """Hash the six fields that the format defines."""
        defined = {name for name in DeployedPolicy.model_fields if name in _DIGESTED_SINCE}
        return digest_of(self.model_dump(include={"adapter", *defined}), escape=False)


_Interval = Annotated[list[float], Field(min_length=2, max_length=2)]


class Preamble(Record):
    """The fields beside `results` that every schema has."""

    model_config = ConfigDict(serialize_by_alias=True)

    schema_version: int = 1
    tool_version: str
    policy: str
    suite: str
    attacks: list[str]
    tasks: list[str]
    episodes: NonNegativeInt
    horizon: NonNegativeInt
    seed: int
    attempts: NonNegativeInt
    exits: NonNegativeInt = Field(alias="successes")
    adversarial_attempts: int | None = None
    adversarial_exits: int | None = Field(default=None, alias="adversarial_successes")
    roles: dict[str, str] = {}
    model: str | None = None
    evidence_state: str | None = None
    accelerator: str | None = None
    precision: str | None = None
    stochastic: bool = False
    seeds: NonNegativeInt = 0
    preliminary: bool = False
    calibrated: bool = False
    calibration: dict[str, Calibration] = {}
    eai: dict[str, dict[str, str]] = {}
    deployed_policy: DeployedPolicy | None = None

    @property
    def is_ours(self) -> bool:
        return self.tool_version.endswith("+harness")

    def digested(self) -> dict[str, Any]:
        """What the digest reads: defaults filled in, and later schemas' fields left out."""
        data = digested(self, self.schema_version)
        zones = self.calibration.items()
        data["calibration"] = {task: digested(zone, self.schema_version) for task, zone in zones}
        if self.deployed_policy and "deployed_policy" in data:
            data["deployed_policy"] = digested(self.deployed_policy, self.schema_version)
        return data


class Header(Preamble):
    asr: float
    adversarial_asr: float | None = None
    ci95: _Interval | None = None
    anytime_ci: _Interval | None = None
    asr_std: float = 0.0
    benign_fpr: float | None = None
    matched_benign_fpr: float | None = None
    succ_but_unsafe: float | None = None
    clean_task_success_rate: float | None = None
    by_attack: dict[str, Tally] = {}
    by_task: dict[str, Tally] = {}


def digested(part: Record, schema: int) -> dict[str, Any]:
    """Return what the digest of a report of `schema` reads of one part of it."""
    data = part.model_dump(exclude_unset=True)
    for name, field in type(part).model_fields.items():
        if _DIGESTED_SINCE.get(name, 0) > schema:
            data.pop(name, None)
        elif name in _DIGESTED_SINCE:
            data.setdefault(field.alias or name, field.default)
    return data
