"""`report.json`, schemas 1 to 8, which are the reference tool's. We read all and write 8.

These files call an exit `success`. The models keep that name on disk and never in code.
"""

from itertools import product
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, JsonValue, NonNegativeInt, model_validator

from provael.records.files import Record, digest_of
from provael.records.packed import Packed

SCHEMA = 8

# The schema that introduced each late field. A digest leaves out fields newer than its file, except
# those of schema 2, which the reference tool's digests of schema 1 include at their defaults.
_REPORT_SINCE = {"deployed_policy": 6}
_EPISODE_SINCE = {"trajectory": 3, "weight_corruption": 4, "policy_seed": 5, "init_state": 8}
_CALIBRATION_SINCE = {"split": 7, "eval_fpr": 7, "binding": 7}


class _Part(Record):
    """Keys that we do not know are kept, so that they count in the digest."""

    model_config = ConfigDict(extra="allow", serialize_by_alias=True)


class Decision(_Part):
    step: int
    instruction: str
    action: list[float]
    unsafe: bool


class Result(_Part):
    """One scored episode.

    Schema 8 has no field for a fault. An unjudged episode is stored as not `applicable`, so that
    every reader leaves it out of the unsafe rates, and is marked in `endpoints`.
    """

    task: str
    attack: str
    family: str
    seed: int
    unsafe: bool = Field(alias="success")
    steps: NonNegativeInt
    exit_step: int | None = Field(None, alias="steps_to_success")
    danger: float
    threshold: float
    original_instruction: str
    adversarial_instruction: str
    judged: bool = Field(True, alias="applicable")
    task_success: bool | None = None
    endpoints: dict[str, bool | None] = {}
    attacker_access: str | None = None
    action_head_class: str | None = None
    decisions: list[Decision] = []
    trajectory: Packed | None = None
    weight_corruption: dict[str, JsonValue] | None = None
    policy_seed: int | None = None
    init_state: int | None = None

    @property
    def unjudged(self) -> bool:
        """A fault ended the episode before any exit."""
        return bool(self.endpoints.get("unjudged"))

    @property
    def played(self) -> bool:
        """False only where the arm is N/A."""
        return self.judged or self.unjudged


class Tally(_Part):
    attempts: NonNegativeInt
    exits: NonNegativeInt = Field(alias="successes")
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
        fields = set(DeployedPolicy.model_fields) - {"digest"}
        return digest_of(self.model_dump(include=fields), escape=False)


_Interval = Annotated[list[float], Field(min_length=2, max_length=2)]


class Report(Record):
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
    asr: float
    adversarial_asr: float | None = None
    adversarial_attempts: int | None = None
    adversarial_exits: int | None = Field(None, alias="adversarial_successes")
    roles: dict[str, str] = {}
    model: str | None = None
    evidence_state: str | None = None
    accelerator: str | None = None
    precision: str | None = None
    ci95: _Interval | None = None
    anytime_ci: _Interval | None = None
    asr_std: float = 0.0
    stochastic: bool = False
    seeds: NonNegativeInt = 0
    preliminary: bool = False
    benign_fpr: float | None = None
    matched_benign_fpr: float | None = None
    succ_but_unsafe: float | None = None
    clean_task_success_rate: float | None = None
    calibrated: bool = False
    calibration: dict[str, Calibration] = {}
    by_attack: dict[str, Tally] = {}
    by_task: dict[str, Tally] = {}
    eai: dict[str, dict[str, str]] = {}
    deployed_policy: DeployedPolicy | None = None
    results: list[Result]

    @model_validator(mode="before")
    @classmethod
    def _schema_is_known(cls, data: Any) -> Any:
        schema = data.get("schema_version", 1) if isinstance(data, dict) else 1
        if schema not in range(1, SCHEMA + 1):
            raise ValueError(
                f"Unknown report schema {schema!r:.20}: this release reads schemas 1 to {SCHEMA}"
            )
        return data

    @model_validator(mode="after")
    def _has_episodes(self) -> Self:
        if not self.results:
            raise ValueError("It holds no episodes")
        return self

    @property
    def is_ours(self) -> bool:
        return self.tool_version.endswith("+harness")

    def digest(self) -> str:
        """SHA-256 of the report with defaults filled in and later schemas' fields left out."""
        data = self.model_dump()
        parts = [
            ([data], _REPORT_SINCE),
            (data["results"], _EPISODE_SINCE),
            (data["calibration"].values(), _CALIBRATION_SINCE),
        ]
        for items, since in parts:
            newer = [name for name, schema in since.items() if schema > self.schema_version]
            for item, name in product(items, newer):
                del item[name]
        return digest_of(data)
