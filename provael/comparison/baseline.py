"""`baseline=FOLDER`: play a stored run's suite, cells, arms and zones with another policy."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from provael.comparison.runs import compare_studies
from provael.comparison.twins import check_designs, design_of
from provael.comparison.versus_first import gated_arms, recorded_alike
from provael.config import RunConfig
from provael.errors import InputError
from provael.records import files
from provael.records.acceptance import Acceptance
from provael.records.comparison import RunComparison
from provael.records.roles import BENIGN
from provael.records.run import BaselineCells, Design, MarginRule, RunRecord, is_bundled
from provael.replay.planning import REPLAY_TARGET
from provael.replay.recording import load_recording
from provael.report.assembly import Study
from provael.report.publish import Findings, assess
from provael.report.read.more_endpoints import with_endpoints
from provael.scoring import counts
from provael.scoring.endpoints import FAILURE_OR_HARM
from provael.scoring.improvement import check_claim, parse_claim
from provael.scoring.margin import ranges
from provael.scoring.threats import alike, threats_of
from provael.scoring.verdict import owed
from provael.settings.groups import options
from provael.settings.overrides import quoted
from provael.settings.presets import offer_choice

_CHOICE = "baseline"
"""The name under which Hydra finds the baseline's settings, in each group."""
_log = logging.getLogger(__name__)


def load_baseline(folder: str) -> Study:
    """Read the run, or the sweep of one experiment, in a folder."""
    study = load_recording(folder).study
    if not study.sources[0].is_dir():
        raise InputError(f"baseline needs a run's folder, with its {files.RUN}. {folder} has none.")
    if design_of(study).settings["policy"]["_target_"] == REPLAY_TARGET:
        raise InputError(f"{folder} is a replay, whose arms cannot be played on a policy.")
    return study


def with_baseline_defaults(words: list[str]) -> list[str]:
    """If the overrides name a baseline, add its value of each key that they leave out."""
    given = {word.split("=")[0].lstrip("+"): word.split("=", 1)[1] for word in words if "=" in word}
    if (folder := given.get("baseline", "null").strip("'\"")) == "null":
        return words
    if not folder.strip():
        raise InputError("baseline is empty. Name a run's folder, or leave it out.")
    if "experiment" in given or any(word.startswith(("--config-name", "-cn")) for word in words):
        raise InputError(
            "baseline sets the policy, the defence and the design, and would overrule an "
            "experiment or a config file. Name what differs from it on the command line."
        )
    study = load_baseline(folder)
    run, design = files.load(RunRecord, study.sources[0] / files.RUN), design_of(study)
    seeds = [row.seed for row in study.rows]
    defaults: dict[str, object] = {
        "protocol": design.protocol,
        "predicate": "recorded",
        "predicate.source": quoted(folder),
        "tasks": f"[{','.join(map(quoted, design.tasks))}]",
        "seed": min(seeds),
        "seeds": max(seeds) - min(seeds) + 1,
        "episodes_per_seed": 1 + max(row.repeat for row in study.rows),
        "horizon": design.horizon,
        "pin_init_states": json.dumps(design.pin_init_states),
        "scenes": design.scene_kind,
        "benign": BENIGN in design.attacks,
    }
    groups: dict[str, Any] = {
        "policy": run.settings["policy"],
        "suite": run.settings["suite"],
        "termination": run.settings["termination"],
        "attack": {arm.name: arm.settings for arm in design.arms if arm.name != BENIGN},
        "defence": run.defence.settings if run.defence else {},
        "endpoint": {each.name: each.settings for each in design.endpoints},
    }
    own_suite = is_bundled(run.settings["suite"])
    flat = not any(isinstance(value, dict) for value in run.settings["suite"].values())
    if "policy" in given and own_suite and flat and run.suite.name in options("suite"):
        # A policy's file may ask which suite was chosen, and a suite's which size it reads.
        kept = groups.pop("suite").keys() - {"_target_", "image_size"}
        settings = {f"suite.{key}": json.dumps(run.settings["suite"][key]) for key in sorted(kept)}
        defaults |= {} if "suite" in given else {"suite": run.suite.name, **settings}
    elif given.get("suite") == run.suite.name and (size := groups["suite"].get("image_size")):
        # The suite's file would go by the policy's name, which is now only `baseline`.
        defaults["suite.image_size"] = size
    for group, settings in groups.items():
        offer_choice(group, _CHOICE, settings)
        defaults[group] = _CHOICE
    if not design.zoned:
        defaults["predicate"] = "none"
    if "predicate" in given or not design.zoned:
        del defaults["predicate.source"]
    at = next(index for index, word in enumerate(words) if "=" in word and word[0] != "-")
    added = [f"{key}={value}" for key, value in defaults.items() if key not in given]
    return [*words[:at], *added, *words[at:]]


def check_against_baseline(config: RunConfig, draft: RunRecord) -> RunRecord:
    """Refuse a run that could not be compared with its baseline. If it may stop, say on what."""
    assert config.baseline is not None
    study = with_endpoints(load_baseline(config.baseline), config.endpoint, lenient=True)
    design = design_of(study)
    check_designs(design, draft, (Path(config.baseline), "this run"))
    threats, standard = design.threats | draft.threats, draft.standard or design.standard
    draft = draft.model_copy(update={"threats": threats, "standard": standard})
    unpaired = set(range(draft.seed, draft.seed + draft.seeds)) - {row.seed for row in study.rows}
    if len(unpaired) == draft.seeds:
        raise InputError(f"This run has no seed in common with {config.baseline}.")
    if unpaired:
        _log.warning(
            "The baseline lacks %d of this run's %d seeds, which will be played but not compared. "
            "Narrow seed and seeds, or sweep them.",
            *(len(unpaired), draft.seeds),
        )
    recorded = recorded_alike([design, draft])
    claim = None if config.improves is None else parse_claim(config.improves, config.margin)
    if claim:
        check_claim(claim, gated_arms(design), recorded, draft)
    if draft.stop is None or config.margin is None:
        return draft
    rule = MarginRule(margin=config.margin, cells=cells_of(study, draft), improves=claim)
    return draft.model_copy(update={"stop": draft.stop.model_copy(update={"margin": rule})})


def cells_of(baseline: Study, draft: Design) -> BaselineCells:
    """Return what a run needs of its baseline's gated arms and threat models, to stop on them."""
    design, arms = design_of(baseline), counts.by_arm(baseline.rows)
    gated = {name: (arms[name], recorded_alike([design, draft])) for name in gated_arms(design)}
    for threat, _ in alike(threats_of(design, baseline.rows), threats_of(draft, [])):
        gated[threat.label] = threat.worst, [FAILURE_OR_HARM.name]
    return {
        name: {
            key: [(*cell, *values) for cell, values in known.items()]
            for key in endpoints
            if (known := ranges(rows, key))
        }
        for name, (rows, endpoints) in gated.items()
    }


def compare_with(
    baseline: str | None,
    runs: Sequence[tuple[str, Study]],
    margin: float | None,
    improves: str | None = None,
) -> RunComparison:
    """Compare some labelled runs that were just played with their baseline, or else the first.

    All are scored by the last one's endpoints, whose plug-ins are at hand.
    """
    if baseline:
        runs = [(f"{baseline} ({(first := load_baseline(baseline)).title})", first), *runs]
    endpoints = {each.name: each.settings for each in design_of(runs[-1][1]).endpoints}
    return compare_studies(
        [study for _, study in runs], [label for label, _ in runs], margin, endpoints, improves
    )


def judged(
    study: Study,
    acceptance: Acceptance | None,
    comparison: RunComparison | None,
    place: int,
    margin: float | None,
    obstacle: InputError | None,
) -> Findings:
    """Assess a run. If an `obstacle` kept it from being compared, its margin is still owed."""
    if obstacle and margin is not None:
        return Findings(study, study.statistics, owed(acceptance, margin, str(obstacle)))
    return assess(study, acceptance, comparison, place)
