"""`execution-manifest.json`, manifest schema 3: all that depends on the clock or the machine."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue

from provael.records.files import Record

PROTOCOL_ID = "provael-redteam"
DERIVED = "derived"
"""Starts the `run_id` of a report that `provael report` made from other runs."""


class Manifest(Record):
    manifest_schema_version: int = 3
    protocol_id: str = PROTOCOL_ID
    protocol_version: str
    run_id: str
    package_version: str
    report_schema_version: int
    report_digest: str
    policy: str
    suite: str
    attacks: list[str]
    seeds: int
    horizon: int
    evidence_state: str | None
    checkpoint_repo: str | None
    checkpoint_revision: str | None
    checkpoint_digest: str | None
    suite_config_digest: str | None
    accelerator: str | None
    precision: str | None
    started_at: str
    ended_at: str
    os: str
    python_version: str
    hardware: str
    repository: str | None
    commit: str | None
    dirty: bool | None
    diff_digest: str | None
    dep_lock_digest: str
    env: dict[str, str]
    missing_fields: list[str]
    deviations: list[str]
    release_verdict: str
    acceptance_protocol: str | None
    defense: str | None = None
    designation: str = "exploratory"
    network_policy: str = "unrestricted"
    skipped_checks: list[str] = []
    # Keys of the shared format for which we have nothing to record.
    action_schema_digest: None = None
    operator: None = None
    reviewer: None = None


class ManifestV2(Manifest):
    command_line: str
    config_digest: str
    simulator_version: str | None
    gl_backend: str | None
    calibration: Literal["per task", "pooled"] | None = None
    stop: Literal["fixed", "decided"] = "fixed"


class ManifestClaims(BaseModel):
    """What a manifest of any schema says of its report."""

    model_config = ConfigDict(frozen=True, strict=True)

    report_digest: str
    run_id: str = ""
    package_version: str = ""
    defense: JsonValue = None
    report_schema_version: int | None = None
    protocol_version: str | None = None
    policy: str | None = None
    suite: str | None = None
    attacks: list[str] | None = None
    horizon: int | None = None
    release_verdict: str | None = None
    acceptance_protocol: JsonValue = None
    started_at: str | None = None
    ended_at: str | None = None
    command_line: str | None = None
