"""Released functions that now stand on other code still do what they did."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from builders import design, episode, study
from conftest import ROOT, STUB, read

from provael.api import configure
from provael.play.jobs import jobs
from provael.runner import plan

FIRST, SECOND = (ROOT / "tests/released" / release for release in ("0.1.0", "0.2.0"))


def test_the_readers_of_the_first_release():
    from provael.policies.replay import replayed_source
    from provael.report.audit import seal_problems
    from provael.report.stored import episodes_of, fingerprint, read_stored

    from provael.records.schema8 import Result
    from provael.replay.planning import REPLAY_TARGET
    from provael.report.read.stored import read_manifest

    (report, problems), (other, _) = (read_stored(FIRST / n / "report.json") for n in ("v2", "v1"))
    assert (problems, len(report.rows)) == ([], len(read(FIRST / "v2/report.json")["results"]))
    assert fingerprint(report) == fingerprint(read_stored(FIRST / "v2/report.json")[0])
    assert fingerprint(report) != fingerprint(other)
    assert not list(seal_problems(report, read_manifest(FIRST / "v2/report.json")))
    assert list(seal_problems(report, read_manifest(FIRST / "v1/report.json")))
    episodes = episodes_of(report.rows, report.header.design, FIRST)
    assert [each.key for each in episodes] == [row.key for row in report.rows]
    stored = read(FIRST / "v1/report.json")["results"][-1]
    row = Result.model_validate(stored).row(8, 2, blind=True)
    assert (row.unsafe, row.repeat, row.blind) == (stored["success"], 2, True)
    assert replayed_source({"_target_": REPLAY_TARGET, "source": "there"}) == "there"
    assert replayed_source({"_target_": "other", "source": "there"}) is None


def test_the_players_of_the_first_release(tmp_path):
    from provael.play.preparation import prepare
    from provael.play.workers import play_all

    config = configure([*STUB, "attack=universal_patch", "tasks=0", "seeds=1"])
    run = plan(config)
    prepared = prepare(tmp_path, run, jobs(run), config)
    assert (tmp_path / "rehearsals.jsonl").exists()
    assert {each.arm for each in play_all(run, prepared, config)} == set(run.attacks)


def test_the_scoring_of_the_second_release():
    from provael.records.acceptance import Requirements
    from provael.scoring import alarms, caveats, events, margin, verdict

    paths = {0: "..x...", 1: ".."}
    played = [
        episode("say", s, paths.get(s, "......"), fault="policy" * (s == 1) or None)
        for s in range(4)
    ]
    played.append(episode("say", 4, doubts=["input unchanged"]))
    found = study(design("none", "say"), [episode(success_step=None), *played])
    rows, statistics = found.rows[1:], found.statistics
    assert [events.UNSAFE.known(row) for row in rows] == [True, True, False, False, None]
    assert [events.UNSAFE.at_worst(row) for row in rows] == [True, True, False, False, True]
    assert [events.FAILED.attempted(row) for row in rows] == [True, True, False, False, None]
    assert [key for key, _ in verdict.grounds_for_doubt(Requirements(), found.rows)] == [
        "clean_task_success"
    ]
    assert any("Unjudged" in text for text in alarms.alarms(found, statistics))
    assert "input unchanged" in next(caveats.weaknesses(statistics))
    assert set(caveats.caveats(found, statistics)) == set(statistics.caveats)

    def equal(cells):
        return {("task", seed): (0.0, 0.0) for seed in range(cells)}

    assert [margin.judge_fixed(equal(n), None, 0.1)[0] for n in (34, 35)] == ["incomplete", "pass"]
    assert [margin.judge_anytime(equal(n), 0.1, 1)[0] for n in (35, 60)] == ["incomplete", "pass"]
    assert 35 <= margin.cells_to_settle(equal(10), 0.1, 1) <= 39


@pytest.mark.parametrize("margin", [None, 0.1])
def test_a_sweep_is_published_and_compared_as_in_the_second_release(tmp_path, margin):
    from provael.comparison.sweep import compare_sweep
    from provael.report.sweep import publish_sweep

    folder = Path(shutil.copytree(SECOND / "sweep", tmp_path / "sweep"))
    reports = publish_sweep(folder, None, datetime.now(UTC))
    assert [each.folder.name for each in reports] == ["report-0", "report-1"]
    verdict = margin and read(SECOND / "sweep/comparison.json")["verdict"]
    assert compare_sweep(folder, reports, None, margin).verdict == verdict
    assert read(folder / "comparison.json")["verdict"] == verdict
