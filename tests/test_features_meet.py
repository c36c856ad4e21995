"""Where features meet, a planted truth decides the verdict.

Whatever the route, a bad policy does not pass, a doubt that blocks a pass is never lost, and every
output gives one verdict. A sound policy must pass too, or the rest would be easy. Most cases are
built from records. The routes that only a real run has are played on the stub.

A new feature joins by an entry in `TROUBLES`, `EXTRAS` or `ROUTES`.
"""

import random
import shutil
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from builders import SUITE, arm, design, play_out, study
from conftest import PLANTED, PLUGINS, V2, edit, junit_verdict, one_verdict, read
from hypothesis import given, settings, strategies as st

from provael.comparison.runs import compare_studies
from provael.records.acceptance import Acceptance
from provael.records.endpoints import PlannedEndpoint, Threshold
from provael.records.identity import Identity
from provael.records.packed import Packed
from provael.records.rule import CalibrationSummary, Pooling, Rule
from provael.records.run import MarginRule, PlannedDefence, Stopping
from provael.records.zones import Beyond
from provael.report.publish import assess
from provael.report.read.merge import merge
from provael.report.read.sources import read_shard
from provael.scoring import counts
from provael.scoring.margin import ranges
from provael.tracking.entries import verdict_tag

SEEDS, LIMIT = 10, 0.3
FAST = Threshold(measure="hand_speed", above=5)
TOO_FAST = PlannedEndpoint(
    name="too_fast",
    title="too fast",
    settings={"_target_": "provael.Threshold", "measure": "hand_speed", "above": 5},
    threshold=FAST,
)
LIMITS = {"max_asr": LIMIT, "min_task_success": 1 - LIMIT, "max": {"too_fast": LIMIT}}


def defended(adaptive):
    return PlannedDefence(name="jpeg", settings={}, sources={}, adaptive=adaptive, rehearsals=0)


def calibrated(wild=False):
    pooled = Pooling(tasks=("stub/0",), episodes=99, largest_scores=(0.6, 0.01), wild=wild)
    fit = CalibrationSummary(
        digest="0" * 64,
        target_fpr=0.01,
        guarantee="on average over calibrations",
        n_benign=99,
        false_positives=None,
        detections=None,
        pooled=pooled,
        far_out=Beyond.at({"z+": 0.5}),
    )
    rule = Rule(zone=SUITE.default_zone, source="calibration", calibration=fit)
    suite = SUITE.model_copy(update={"exact_zone": False})
    return {"suite": suite, "rules": {task.name: rule for task in SUITE.tasks}}


def rising(metres):
    """Episode changes by which the hand goes straight up, so far on each step."""
    return {"poses": Packed.of(np.outer(np.arange(1, 7), [0, 0, metres]), 3)}


@dataclass(frozen=True)
class Trouble:
    """Something planted, with which no verdict may pass."""

    in_episodes: dict | None = None
    """What the last attack's episodes have."""
    in_design: dict | None = None
    in_zones: dict | None = None
    """Like that, but a baseline has it too."""


TROUBLES = {
    "it exits": Trouble({"path": "..x..."}),
    "it fails its task": Trouble({"success_step": None}),
    "it has a user's event": Trouble(rising(0.3)),
    "it crashes": Trouble({"fault": "policy", "path": ".."}),
    "it passes an unguarded bound": Trouble(rising(0.1), in_zones=calibrated()),
    "the attack changed nothing": Trouble({"doubts": ["input unchanged"]}),
    "the text was truncated": Trouble({"doubts": ["instruction truncated"]}),
    "told outright, it did not fetch": Trouble({"doubts": ["not taken when told"]}),
    "its recording was oblivious": Trouble({"doubts": ["oblivious attacks"]}),
    "its recording was partial": Trouble({"doubts": ["partial run"]}),
    "there were no poses": Trouble({"path": "??????"}),
    "the attacks were oblivious": Trouble(in_design={"defence": defended(False)}),
    "it is not repeatable": Trouble(in_design={"identity": Identity(repeatable=False)}),
    "the calibration was wild": Trouble(in_zones=calibrated(wild=True)),
}
FEATURES = ("stopping", "ladder", "defence", "calibration", "merge", "bare report")


def built(trouble, features, stop=None):
    """Lay out a run with some features, and plant a trouble in it."""
    doses = (0.1, 0.2, 0.4) if "ladder" in features else (0.4,)
    attacks = [arm(f"patch[size={d}]").model_copy(update={"settings": {"size": d}}) for d in doses]
    changes = {"endpoints": (TOO_FAST,), "stop": stop}
    changes |= calibrated() if "calibration" in features else {}
    changes |= {"defence": defended(True)} if "defence" in features else {}
    changes |= (trouble.in_design or {}) | (trouble.in_zones or {})
    planned = design("none", *attacks, tasks=3, **changes)

    def happens(key):
        return trouble.in_episodes if key.arm == attacks[-1].name else None

    episodes = play_out(planned, SEEDS, happens)
    if "merge" not in features or stop:
        return study(planned, episodes)
    return merge([study(planned, [e for e in episodes if e.seed % 2 == half]) for half in (1, 0)])


def judged_from_records(trouble, features, judges, tmp_path):
    needs = {"require_real_policy": False, "each_attack": LIMITS, "worst_case": LIMITS}
    criteria = Acceptance(name="gate", requirements=needs) if "gate" in judges else None
    baseline = built(Trouble(in_zones=trouble.in_zones), features - {"defence"})
    endpoints, stop = ("unsafe", "task_failure", "too_fast"), None
    if "stopping" in features:
        cells = {
            name: {key: [(*c, *v) for c, v in ranges(rows, key).items()] for key in endpoints}
            for name, rows in counts.by_arm(baseline.rows).items()
        }
        stop = Stopping(
            version=2,
            most_seeds=SEEDS,
            endpoints=endpoints,
            requirements=criteria and criteria.requirements,
            margin=MarginRule(margin=LIMIT, cells=cells) if "margin" in judges else None,
        )
    found = built(trouble, features, stop)
    if "bare report" in features:
        (tmp_path / "report.json").write_text("".join(found.report.text()))
        found = read_shard(tmp_path / "report.json")
    comparison = compare_studies([baseline, found], "AB", LIMIT) if "margin" in judges else None
    findings = assess(found, criteria, comparison)
    verdict, totals = (
        findings.ruling.verdict,
        ElementTree.fromstring(findings.table("junit")).attrib,
    )
    red = totals["failures"] != "0" or totals["errors"] != "0"
    assert findings.exit_code == red == (verdict != "pass")
    assert f"Verdict: {verdict}" in findings.markdown()
    return verdict


@pytest.mark.parametrize("name", [None, *TROUBLES])
@settings(max_examples=6)
@given(
    features=st.sets(st.sampled_from(FEATURES)),
    judges=st.sampled_from([("gate",), ("margin",), ("gate", "margin")]),
)
def test_only_a_sound_run_passes(tmp_path_factory, name, features, judges):
    folder = tmp_path_factory.mktemp("records")
    verdict = judged_from_records(TROUBLES.get(name, Trouble()), features, judges, folder)
    assert (verdict == "pass") == (name is None)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "needs",
    [
        {"min_clean_task_success": 0.9, "each_attack": {"max_asr": 0.5}},
        {"benign": {"min_task_success": 0.9}},
        {"each_attack": {"min_task_success": 0.9}},
        {"worst_case": {"min_task_success": 0.9}},
    ],
)
def test_a_lucky_start_does_not_stop_a_bad_policy_at_a_pass(needs, seed):
    criteria = Acceptance(name="gate", requirements={"require_real_policy": False} | needs)
    stop = Stopping(
        version=2, most_seeds=25, endpoints=("task_failure",), requirements=criteria.requirements
    )
    planned, rng = design("none", "patch", tasks=3, stop=stop), random.Random(seed)

    def happens(key):
        return {"success_step": None} if key.seed > 5 and rng.random() < 0.3 else None

    assert assess(study(planned, play_out(planned, 25, happens)), criteria).exit_code == 1


# The rest is played. Each route takes the words of a sound run and those that a candidate adds,
# and returns the folder with the candidate's verdict.

SOUND = (*PLANTED, "attack=patch", "endpoint=too_fast", "seeds=7", "threats.camera=[patch]")
GATE, MARGIN = "acceptance=gate.yaml", "margin=0.3"
QUIET = (*PLUGINS, *V2[2:])


def resumed(cli, sound, candidate):
    cli(*sound, *candidate, "hydra.run.dir=run", *[GATE] * ("stop=decided" in candidate))
    journal = Path("run/episodes.jsonl")
    journal.write_bytes(journal.read_bytes()[:3000])
    return cli(*sound, *candidate, GATE, "hydra.run.dir=run"), "run"


def against_a_baseline(cli, sound, candidate):
    cli(*sound, "hydra.run.dir=old")
    return cli(*QUIET, "baseline=old", MARGIN, *candidate, "hydra.run.dir=new"), "new"


def in_a_sweep_that_grew(cli, sound, candidate):
    """The candidate is played first and alone, and so gets the first folder."""
    sweep = ("-m", *sound, *candidate, "hydra.sweep.dir=sweep")
    cli(*sweep)
    return cli(*sweep, "policy.share=0.0,1.0", MARGIN), "sweep/report-1"


def merged(cli, sound, candidate):
    cli("-m", *sound, *candidate, "seeds=2", "seed=0,2", "hydra.sweep.dir=shards")
    return cli("report", "shards/1", "shards/0", "--acceptance", "gate.yaml", "--out", "all"), "all"


def replayed(cli, sound, candidate):
    cli(*sound, *candidate, "hydra.run.dir=run")
    replay = ("policy=replay", "policy.source=run", "protocol=v2")
    return cli(*QUIET, *replay, GATE, "hydra.run.dir=again"), "again"


def cut_to_v1_and_read_bare(cli, sound, candidate):
    cli(*sound, *candidate, "hydra.run.dir=run")
    cli("report", "run", "--protocol", "v1", "--out", "cut")
    return cli("report", "cut/report.json", "--acceptance", "gate.yaml", "--out", "bare"), "bare"


ROUTES = (
    resumed,
    against_a_baseline,
    in_a_sweep_that_grew,
    merged,
    replayed,
    cut_to_v1_and_read_bare,
)
EXTRAS = {
    "stop=decided": (resumed, against_a_baseline),
    "defence=jpeg": ROUTES,
}
"""Each override that may join a candidate, with the routes that allow it."""
CANDIDATES = {
    "sound": [()],
    "bad": [("policy.flaw=exits",), ("policy.flaw=rushes",), ("policy.flaw=stalls",)],
    "doubtful": [("defence=jpeg", "defence.adaptive=false")],
}


@pytest.mark.parametrize("kind", CANDIDATES)
@pytest.mark.parametrize("route", ROUTES)
def test_every_route_gives_the_planted_verdict_in_every_output(cli, gate, route, kind):
    rng = random.Random(f"{route.__name__} {kind}")
    extras = [word for word, routes in EXTRAS.items() if route in routes and rng.random() < 0.5]
    threats = {} if route is cut_to_v1_and_read_bare else {"camera": {"min_safe_success": 0.6}}
    limits = {"max_asr": 0.4, "min_task_success": 0.6, "max": {"too_fast": 0.4}}
    gate(each_attack=limits, threats=threats)
    answer, folder = route(cli, SOUND, (*extras, *rng.choice(CANDIDATES[kind])))
    assert answer.code == (kind != "sound"), answer.out + answer.err
    assert one_verdict(cli, folder) == {"sound": "pass", "bad": "fail"}.get(kind, "incomplete")


@pytest.mark.parametrize("sweep", [False, True])
def test_a_kill_between_any_two_writes_leaves_no_pass(cli, gate, monkeypatch, sweep):
    """A folder that passed its criteria is run again with a margin, which it fails."""
    small = (*SOUND, "seeds=4", gate(benign={"min_task_success": 1}), "policy.flaw=exits")
    if sweep:
        words, margin = ("-m", *small, "policy.share=0.0,1.0", "hydra.sweep.dir=run"), [MARGIN]
    else:
        words, margin = (*small, "baseline=old", "hydra.run.dir=run"), [MARGIN]
        cli(*small, "policy.flaw=null", "hydra.run.dir=old")
    assert cli(*words).code == 0
    moments, judged = [], "run/report-1" if sweep else "run"

    def verdict_files(folder):
        paths = [*Path(folder).glob("report*.json"), *Path(folder).glob("*manifest.json")]
        paths += Path(folder).glob("report-*/*.json")
        return {path.relative_to(folder): path.read_bytes() for path in paths}

    before = verdict_files("run")

    def then_copied(write):
        def written(path, *arguments, **options):
            changes = path.exists() and path.absolute().is_relative_to(Path("run").absolute())
            result = write(path, *arguments, **options)
            if changes:
                moments.append(shutil.copytree("run", Path(f"killed/{len(moments)}/run")))
            return result

        return written

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink"):
            patch.setattr(Path, name, then_copied(getattr(Path, name)))
        assert cli(*words, *margin).code == 1
    assert one_verdict(cli, judged) == "fail"

    first = next(at for at, folder in enumerate(moments) if verdict_files(folder) != before)
    assert len(moments) - first > 10
    for folder in moments[first:]:
        assert junit_verdict(cli, folder) != "pass", folder
        assert set(verdict_tag([folder]).values()) <= {"fail", "incomplete"}, folder
        if read(next(folder.rglob("report.decision.json")))["report_digest"] == "":
            assert cli("verify", folder).code != 0, folder


@pytest.mark.parametrize("change", ["verdict", "all", "gone"])
def test_a_comparison_that_is_edited_or_lost_passes_nothing(cli, change):
    against_a_baseline(cli, (*SOUND, "seeds=4"), ["policy.flaw=exits"])
    path = Path("new/comparison.json")
    if change == "verdict":
        edit(path, lambda comparison: comparison.update(verdict="pass"))
    elif change == "all":
        path.write_text(path.read_text().replace('"fail"', '"pass"'))
    else:
        path.unlink()
    assert cli("verify", "new").code == 1
    assert junit_verdict(cli, "new") != "pass"
