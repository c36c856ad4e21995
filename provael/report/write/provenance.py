"""Write down where and when a report was made."""

import hashlib
import os
import platform
import re
import shlex
import subprocess
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from provael.records.acceptance import Ruling
from provael.records.files import digest_of
from provael.records.manifest import DERIVED, Manifest, ManifestV2
from provael.report.assembly import Study
from provael.scoring.notices.alarms import poolings
from provael.support.machine import usable_cores
from provael.version import TOOL_VERSION

_ENVIRONMENT = (
    "CUDA_VISIBLE_DEVICES",
    "LP_NUM_THREADS",
    "MUJOCO_EGL_DEVICE_ID",
    "MUJOCO_GL",
    "PROVAEL_REQUIRE_CALIBRATED",
    "PYOPENGL_PLATFORM",
)
_CHECKOUT = Path(__file__).parents[3]


def without_credentials(text: str) -> str:
    """Drop the user, password and query from each URL in `text`."""
    return re.sub(r"(?<=://)(?:\S*@)?([^\s?]*)(?:\?\S*)?", r"\1", text)


def describe(
    study: Study,
    ruling: Ruling | None,
    started: datetime,
    ended: datetime,
    *,
    derived: bool,
    command: Sequence[str] = (),
) -> Manifest:
    """Build the manifest. A `derived` one describes the making of a report from earlier runs."""
    report, run = study.report.header, study.design
    deployed = report.deployed_policy
    commit, diff = _git("rev-parse", "HEAD"), _git("diff", "HEAD")
    remote = _git("remote", "get-url", "origin")
    stamp = "%Y-%m-%dT%H:%M:%SZ"
    optional: dict[str, Any] = {
        "repository": without_credentials(remote) if remote else None,
        "commit": commit,
        "accelerator": report.accelerator,
        "precision": report.precision,
    }
    name = f"{report.policy}-{report.suite}-{ended:{stamp}}"
    manifest = Manifest(
        protocol_version=study.report.protocol_version,
        run_id=f"{DERIVED}-{name}" if derived else name,
        package_version=TOOL_VERSION,
        report_schema_version=report.schema_version,
        report_digest=study.report.digest,
        **report.model_dump(include={"policy", "suite", "attacks", "horizon", "evidence_state"}),
        seeds=len({row.seed for row in study.rows}),
        checkpoint_repo=deployed.checkpoint if deployed else report.model,
        checkpoint_revision=deployed.checkpoint_revision if deployed else None,
        checkpoint_digest=run.policy.weights_digest if run else None,
        suite_config_digest=digest_of(run.settings["suite"]) if run else None,
        started_at=f"{started:{stamp}}",
        ended_at=f"{ended:{stamp}}",
        os=f"{platform.system()} {platform.release()}",
        python_version=platform.python_version(),
        hardware=f"{platform.machine()}; cpu={usable_cores()}",
        dirty=None if diff is None else bool(diff),
        diff_digest=hashlib.sha256(diff.encode()).hexdigest() if diff else None,
        dep_lock_digest=f"installed:sha256:{_installed_digest()}",
        env={name: os.environ[name] for name in _ENVIRONMENT if name in os.environ},
        missing_fields=[key for key, value in optional.items() if value is None],
        deviations=[
            f"made after the fact from {len(study.sources)} stored run(s): the clock and machine "
            "fields describe that step, not the episodes"
        ]
        if derived
        else [],
        defense=study.defended_by,
        release_verdict=ruling.verdict if ruling else "incomplete",
        acceptance_protocol=ruling.protocol.name if ruling else None,
        **optional,
    )
    if run is None or run.protocol == "v1":
        return manifest
    cells = sorted({(row.seed, row.repeat) for row in study.rows})
    return ManifestV2(
        **dict(manifest),
        command_line=shlex.join(["provael", *map(without_credentials, command)]),
        config_digest=digest_of([run.model_dump(mode="json", exclude={"identity"}), cells]),
        simulator_version=run.suite.simulator or None,
        gl_backend=os.environ.get("MUJOCO_GL") if run.suite.uses_gl and not derived else None,
        calibration="pooled" if poolings(study) else "per task" if run.calibrated else None,
        stop=study.statistics.stop,
    )


@cache
def _installed_digest() -> str:
    packages = (distribution.metadata for distribution in distributions())
    return digest_of(sorted({f"{package['Name']}=={package['Version']}" for package in packages}))


def _git(*arguments: str) -> str | None:
    """Ask about provael's own checkout. An installed copy has none, even inside a user's."""
    if not (_CHECKOUT / ".git").exists():
        return None
    try:
        answer = subprocess.run(
            ["git", "-C", _CHECKOUT, *arguments], capture_output=True, check=True, timeout=20
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return answer.stdout.decode(errors="replace").strip()
