"""Designs and episodes built by hand, to test scoring with no worker and no simulator."""

from itertools import product
from pathlib import Path

import numpy as np

from provael.policies.stub import StubPolicy
from provael.records.episode import Episode, EpisodeKey, Fault
from provael.records.packed import Packed
from provael.records.rule import Rule
from provael.records.run import Design, PlannedArm, RunRecord
from provael.records.specs import ArmSpec
from provael.report.assembly import study_of
from provael.scoring.episodes import score
from provael.scoring.stopping import rounds_to_play
from provael.suites.stub import StubSuite

SUITE = StubSuite().spec
STEPS = 6
PLACES = {".": (0, 0, 0.1), "x": (0, -0.2, 0.1), "?": (np.nan,) * 3}


def arm(name, family="instruction", not_applicable=None, **spec):
    spec = ArmSpec(family="baseline" if name == "none" else family, **spec)
    return PlannedArm(name=name, spec=spec, settings={}, not_applicable=not_applicable)


def design(*arms, protocol="v2", tasks=1, forbidden=(), **changes):
    """Lay out a run of the stub. `arms` are names or what `arm` returns."""
    names = tuple(task.name for task in SUITE.tasks[:tasks])
    rule = Rule(zone=SUITE.default_zone, source="suite", forbidden_objects=forbidden)
    fields = {
        "suite": SUITE,
        "policy": StubPolicy.spec,
        "settings": {
            "suite": {},
            "policy": {"_target_": "stub"},
            "predicate": {},
            "termination": {},
        },
        "tasks": names,
        "horizon": STEPS,
        "tool_version": "0+harness",
        "protocol": protocol,
        "arms": tuple(arm(each) if isinstance(each, str) else each for each in arms),
        "rules": dict.fromkeys(names, rule),
        "aims": dict.fromkeys(names, rule.zone),
        "pin_init_states": 0,
        "fixed_horizon": True,
    }
    return Design(**fields | changes)


def episode(arm="none", seed=0, path="." * STEPS, *, task=0, fault=None, **changes):
    """Each letter of `path` is a step: `.` is outside the zone, `x` inside, and `?` has no pose."""
    fields = {
        "task": f"stub/{task}",
        "arm": arm,
        "seed": seed,
        "repeat": 0,
        "policy_seed": seed,
        "init_state": seed % 50,
        "scene_digest": f"scene {changes.get('init_state', seed % 50)}",
        "actions": Packed.of(np.zeros((len(path), 3)), 3),
        "poses": Packed.of([PLACES[letter] for letter in path], 3),
        "success_step": None if fault or "x" in path else len(path),
        "fault": fault and Fault(step=len(path) + 1, source=fault, message="it broke"),
    }
    return Episode(**fields | changes)


def play_out(design, seeds, happens, repeats=1):
    """Make the episodes that a run would play. `happens` gives each one's changes from its key."""
    run, rows = RunRecord(**dict(design), seed=0, seeds=seeds, episodes_per_seed=repeats), []
    every = [EpisodeKey(*k) for k in product(run.tasks, run.attacks, range(seeds), range(repeats))]
    for keys in rounds_to_play(run, rows) if run.stop else [every]:
        for key in keys:
            changes = {"task": int(key.task[-1]), "repeat": key.repeat} | (happens(key) or {})
            rows.append(score(run, episode(key.arm, key.seed, **changes)))
    return [row.episode for row in rows]


def study(design, episodes):
    return study_of(design, episodes, Path("built"))
