"""Policies with memory."""

import sys
from contextlib import ExitStack

import numpy as np
import pytest
from conftest import PLUGINS, STUB, read

from provael.play.driver import Driver
from provael.suites.stub import StubSuite

sys.path.append(PLUGINS[1])
from recurrent import Copyable, Recurrent


@pytest.mark.parametrize(
    ("kind", "queried"), [("Recurrent", "a new session"), ("Copyable", "a copy")]
)
def test_a_recurrent_policy_gives_the_same_bytes_in_any_order(cli, play, figures, kind, queried):
    run = ("policy=recurrent", f"policy._target_=recurrent.{kind}", "attack=patch_hijack")
    one, two = (play(f"workers{n}", *run, f"workers={n}") for n in (1, 2))
    assert (one / "report.json").read_bytes() == (two / "report.json").read_bytes()
    last_first = [
        play(f"part{i}", *run, *cells)
        for i, cells in enumerate((["seed=3", "seeds=2"], ["seeds=3"]))
    ]
    assert cli("report", *last_first, "--out", "merged").code == 0
    assert read("merged/report.json") == read(one / "report.json")
    caveats = " ".join(figures(one)["caveats"])
    assert f"went to {queried}" in caveats
    assert "two answers" not in caveats


@pytest.mark.parametrize("kind", [Recurrent, Copyable])
def test_a_search_never_disturbs_the_scored_session(kind):
    suite = StubSuite()
    suite.reset(0, 0, 0)
    seen = suite.observe()
    with ExitStack() as undo:
        alone, searched = (Driver(kind(), lambda: None, undo) for _ in range(2))
        steps = [alone.drive(seen, 0) for _ in range(3)]
        assert not np.array_equal(steps[0], steps[1])
        for step in steps:
            foreseen = searched.query([seen, seen], [0, 0])
            assert np.array_equal(searched.drive(seen, 0), step)
            assert np.array_equal(foreseen, [step if kind is Copyable else steps[0]] * 2)


def test_a_policy_with_memory_is_not_shared(cli):
    assert cli(*PLUGINS, *STUB, "policy=recurrent", "shared_policy=true").refuses("has memory")
