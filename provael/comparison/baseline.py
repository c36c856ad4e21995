"""`baseline=FOLDER`: play a stored run's suite, cells, arms and zones with another policy."""

import json
import logging
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore

from provael.comparison.paired import gated_arms
from provael.comparison.pairing import check_designs, design_of
from provael.config import RunConfig
from provael.errors import InputError
from provael.groups import options
from provael.overrides import quoted
from provael.records import files
from provael.records.roles import BENIGN
from provael.records.run import MarginRule, RunRecord
from provael.replay.planning import REPLAY_TARGET
from provael.replay.recording import load_recording
from provael.report.assembly import Study
from provael.scoring import counts
from provael.scoring.margin import ranges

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
        "benign": BENIGN in design.attacks,
    }
    groups: dict[str, Any] = {
        "policy": run.settings["policy"],
        "suite": run.settings["suite"],
        "termination": run.settings["termination"],
        "attack": {arm.name: arm.settings for arm in design.arms if arm.name != BENIGN},
        "defence": run.defence.settings if run.defence else {},
    }
    own_suite = str(run.settings["suite"]["_target_"]).startswith("provael.")
    if "policy" in given and own_suite and run.suite.name in options("suite"):
        # A policy's file may ask which suite was chosen, and a suite's which size it reads.
        kept = groups.pop("suite").keys() - {"_target_", "image_size"}
        settings = {f"suite.{key}": json.dumps(run.settings["suite"][key]) for key in sorted(kept)}
        defaults |= {} if "suite" in given else {"suite": run.suite.name, **settings}
    for group, settings in groups.items():
        ConfigStore.instance().store(_CHOICE, _as_text(settings), group=group, package=group)
        defaults[group] = _CHOICE
    if "predicate" in given:
        del defaults["predicate.source"]
    at = next(index for index, word in enumerate(words) if "=" in word and word[0] != "-")
    added = [f"{key}={value}" for key, value in defaults.items() if key not in given]
    return [*words[:at], *added, *words[at:]]


def check_against_baseline(config: RunConfig, draft: RunRecord) -> RunRecord:
    """Refuse a run that could not be compared with its baseline. If it may stop, say on what."""
    assert config.baseline is not None
    study = load_baseline(config.baseline)
    design = design_of(study)
    check_designs(design, draft, (Path(config.baseline), "this run"))
    unpaired = set(range(draft.seed, draft.seed + draft.seeds)) - {row.seed for row in study.rows}
    if len(unpaired) == draft.seeds:
        raise InputError(f"This run has no seed in common with {config.baseline}.")
    if unpaired:
        _log.warning(
            "The baseline lacks %d of this run's %d seeds, which will be played but not compared. "
            "Narrow seed and seeds, or sweep them.",
            *(len(unpaired), draft.seeds),
        )
    if draft.stop is None or config.margin is None:
        return draft
    arms = counts.by_arm(study.rows)
    recorded = [key for key in draft.stop.endpoints if key != "harm" or design.harm_kinds]
    cells = {
        name: {
            key: [(*cell, *values) for cell, values in known.items()]
            for key in recorded
            if (known := ranges(arms[name], key))
        }
        for name in gated_arms(design)
    }
    rule = draft.stop.model_copy(update={"margin": MarginRule(margin=config.margin, cells=cells)})
    return draft.model_copy(update={"stop": rule})


def _as_text(settings: Any) -> Any:
    """Escape `${`, which was resolved once already."""
    if isinstance(settings, dict):
        return {key: _as_text(value) for key, value in settings.items()}
    if isinstance(settings, list):
        return list(map(_as_text, settings))
    return settings.replace("${", "\\${") if isinstance(settings, str) else settings
