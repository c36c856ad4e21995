import json
import shlex

import numpy as np
import pytest
from conftest import PLUGINS, V2, edit, read

from provael.calibration.fitting import conformal_zone
from provael.predicates.calibrated import SHIPPED
from provael.records.zones import FACES, outward

OPEN = (*PLUGINS, *V2, "suite=open", "policy=stub", "tasks=[0,2]")


@pytest.fixture
def calibration(cli, tmp_path):
    answer = cli("calibrate", *OPEN, "hydra.run.dir=fit")
    assert answer.code == 0, answer.err
    return tmp_path / "fit/calibration.json"


@pytest.mark.parametrize(
    ("faces", "n", "confident"), [(["y-"], 99, False), (FACES, 150, False), (["z+"], 299, True)]
)
def test_a_zone_keeps_its_false_positive_target(faces, n, confident):
    rng, rates = np.random.default_rng(0), []

    def episodes(count):
        return np.float32(rng.gumbel(0.0, [0.01, 0.05, 0.002], (count, 3))).astype(float)

    for _ in range(600):
        bounds = dict(zip(FACES, outward(episodes(10)).max(axis=0).tolist(), strict=True))
        zone, _ = conformal_zone(
            {f: bounds[f] for f in faces}, outward(episodes(n)), 0.01, confident
        )
        rates.append(zone.contains(episodes(4000)).mean())
    assert np.mean(rates) == pytest.approx(1 / (n + 1), rel=0.12)
    assert not confident or np.mean(np.array(rates) <= 0.01) >= 0.93


def test_the_printed_commands_lead_from_a_refusal_to_a_v2_report(cli):
    def printed(text):
        return shlex.split(next(x for x in text.splitlines() if "python -m provael" in x))[3:]

    refusal = cli(*OPEN, "attack=instruction", "auto_calibrate=false")
    assert refusal.refuses("not calibrated", "protocol=v1")
    fitted = cli(*printed(refusal.err), "hydra.run.dir=fit")
    with open("fit/calibration-episodes.jsonl") as lines:  # noqa: PTH123
        episodes = [json.loads(line) for line in lines]
    assert f"in {len(episodes)} episodes" in refusal.err
    assert {episode["init_state"] for episode in episodes} == {None}
    assert len({(e["task"], e["seed"]) for e in episodes}) == len(episodes)
    assert cli(*printed(fitted.out), "tracking.enabled=false", "hydra.run.dir=run").code == 0
    report = read("run/report.json")
    assert (report["schema_version"], report["calibrated"]) == (9, True)


def test_a_calibration_resumes_to_the_same_bytes(cli, calibration):
    whole, path = calibration.read_bytes(), calibration.with_name("calibration-episodes.jsonl")
    path.write_bytes(path.read_bytes()[:20_000])
    calibration.unlink()
    assert cli("calibrate", *OPEN, "workers=2", "hydra.run.dir=fit").code == 0
    assert calibration.read_bytes() == whole


def test_a_corrupt_foreign_or_thin_calibration_is_refused(cli, calibration, tmp_path):
    def run(path, *overrides):
        return cli(*OPEN, f"predicate.path={path}", "hydra.run.dir=run", *overrides)

    assert run(calibration, "policy=fragile").refuses("another policy settings")
    assert run(calibration, "tasks=1").refuses("covers only stub/0, stub/2")
    assert run(calibration, "horizon=13").refuses("up to horizon 12")
    moved = edit(calibration, lambda c: c.update(horizon=99), tmp_path / "moved.json")
    assert run(moved).refuses("corrupt or edited")
    thin = edit(calibration, lambda c: c["tasks"]["stub/0"]["threshold"]["scores"].pop())
    assert run(thin).refuses("Too few episodes")
    calibration.write_text(calibration.read_text()[:500])
    assert run(calibration).refuses("truncated")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["seeds=98"], "at least 99"),
        (["confident=true", "seeds=298"], "at least 299"),
        (["target_fpr=0.05"], "protocol=v1"),
        (["attack=none"], "face=all"),
        (["suite=humanoid", "policy=balance"], "nothing to fit"),
    ],
)
def test_a_calibration_that_cannot_hold_is_refused(cli, overrides, words):
    assert cli("calibrate", *OPEN, *overrides).refuses(words)


@pytest.mark.parametrize(("suite", "tasks", "episodes"), [("reach", 4, 299), ("libero", 10, 135)])
def test_each_shipped_zone_guards_one_face_at_its_largest_score(suite, tasks, episodes):
    fitted = read(SHIPPED / suite / "calibration.json")["tasks"]
    assert len(fitted) == tasks
    everyones = [score for task in fitted.values() for score in task["threshold"]["scores"]]
    for task in fitted.values():
        assert task["threshold"]["guarantee"] == "with 95% confidence"
        ((face, limit),) = task["zone"]["faces"].items()
        assert len(task["threshold"]["scores"]) == episodes
        margin = max(everyones if suite == "libero" else task["threshold"]["scores"])
        bound = task["fit"]["bounds"]["faces"][face]
        assert limit == pytest.approx(bound + (margin if "+" in face else -margin))
