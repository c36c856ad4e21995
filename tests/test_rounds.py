"""A round costs only its own episodes."""

from types import SimpleNamespace

import pytest
from builders import episode
from conftest import STUB, journal

from provael.compose import configure
from provael.errors import InputError
from provael.play.jobs import jobs
from provael.play.schedule import play_rounds
from provael.play.workers import WorkerPool
from provael.records import journal as journals
from provael.records.journal import JournalIndex, JournalWriter
from provael.runner import plan


def test_each_line_of_both_journals_is_parsed_at_most_once(tmp_path, monkeypatch):
    config = configure([*STUB, "attack=universal_patch", "tasks=0", "seeds=12"])
    planned, parsed, parse = jobs(run := plan(config)), [], journals.parse
    rounds = [[job for job in planned if job.key.seed == seed] for seed in range(12)]
    monkeypatch.setattr(journals, "parse", lambda *a: parsed.append(a[2]) or parse(*a))
    for count in (8, 12):  # The second time, it resumes.
        parsed.clear()
        observer = SimpleNamespace(observe=(heard := []).append)
        with WorkerPool(run, config) as pool:
            play_rounds(rounds[:count], tmp_path / "episodes.jsonl", pool, [observer])
        assert [each.key for each in heard] == [job.key for jobs in rounds[:count] for job in jobs]
        assert len(journal(tmp_path)) == len(heard)
        assert len(parsed) == len(set(parsed)) > 0


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
def test_an_index_follows_a_journal_through_a_torn_line_and_other_writers(tmp_path, start):
    path, episodes = tmp_path / "episodes.jsonl", [episode(seed=seed) for seed in range(3)]
    keys, index = [each.key for each in reversed(episodes)], JournalIndex(path)
    assert index.find(keys) == []
    path.write_bytes(start + episodes[0].model_dump_json().encode() + b'\n{"task": "st')
    assert index.find(keys) == episodes[:1]
    with JournalWriter(path) as writer:
        writer.append(episodes[1])
        writer.append(episodes[2])
        assert index.find(keys) == episodes
        writer.append(episode(seed=0, init_state=7))
    with pytest.raises(InputError, match="line 4 disagrees"):
        index.find(keys)
