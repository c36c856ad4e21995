"""Where workers go, on made-up machines."""

from collections import Counter
from itertools import pairwise

import pytest
from conftest import read
from hydra import compose, initialize_config_dir
from hypothesis import given, strategies as st

from provael.play.placement import GIB, Gpu, Machine, Needs, Placement, place
from provael.settings.groups import CONF

LARGE = Needs(simulator_ram=3 * GIB, policy_ram=2 * GIB, policy_gpu=10 * GIB)


def machine(cores, ram, *gpus):
    return Machine(cores, ram * GIB, [Gpu(str(i), free * GIB) for i, free in enumerate(gpus)])


@pytest.mark.parametrize(
    ("host", "workers", "share", "expected", "shared", "words"),
    [
        (machine(2, 24), None, None, {None: 2}, False, None),
        (machine(64, 32), None, None, {None: 5}, False, "RAM"),
        (machine(64, 32), 4, None, {None: 4}, False, None),
        (machine(64, 32), 9, None, {None: 9}, False, "RAM has room for 5"),
        (machine(64, 512, 80), None, None, {None: 64}, True, "share one copy"),
        (machine(64, 512, 80), None, False, {"0": 7}, False, "GPU memory"),
        (machine(4, 512, 80), None, None, {"0": 4}, False, "4 on GPU 0"),
        (machine(64, 512, 80, 24, 5), None, None, {"0": 7, "1": 2}, False, "2 on GPU 1"),
        (machine(4, 512, 80, 80, 80, 80), None, None, dict.fromkeys("0123", 1), False, "cores"),
        (machine(8, 512, 4, 6), None, None, {"1": 1}, False, "1 worker"),
        (machine(8, 512, 24, 24), 6, None, {"0": 3, "1": 3}, False, "as asked"),
    ],
)
def test_a_machine_gets_the_workers_that_fit(host, workers, share, expected, shared, words):
    placement = place(host, LARGE, workers, share)
    assert (Counter(placement.gpus), placement.shared) == (expected, shared)
    assert words in placement.remark if words else placement.remark is None


@given(
    st.integers(1, 128),
    st.integers(8, 1024),
    st.lists(st.integers(11, 140), min_size=1, max_size=8),
)
def test_by_default_nothing_is_overfilled_and_no_gpu_idles(cores, ram, gpus):
    placement = place(machine(cores, ram, *gpus), LARGE, None, False)
    copies = Counter(placement.gpus)
    assert 1 <= copies.total() <= min(cores, ram / 5)
    assert all(11 * count <= gpus[int(name)] for name, count in copies.items())
    assert len(copies) == min(len(gpus), copies.total())


@given(
    st.integers(1, 128),
    st.integers(1, 512),
    st.lists(st.integers(0, 140), max_size=4),
    st.sampled_from([None, False, True]),
    st.integers(0, 30),
)
def test_a_plan_fits_its_machine_or_says_that_it_may_not(cores, ram, gpus, share, loading):
    needs = Needs(3 * GIB, 2 * GIB, 10 * GIB * bool(gpus), loading * GIB, int(0.65 * GIB))
    placement = place(machine(cores, ram, *gpus), needs, None, share)
    count = len(placement.gpus)
    if placement.shared:
        peak = 2 + max(loading, 3 * count)
        fits = not gpus or 11 + 0.65 * count <= max(gpus)
    else:
        peak = 5 * count + loading * (placement.loading_at_once or count)
        copies = Counter(name for name in placement.gpus if name)
        fits = all(11.65 * n <= gpus[int(name)] for name, n in copies.items())
    warned = "may run out" in (placement.remark or "")
    assert count <= cores
    assert warned == (peak > 0.9 * ram or not fits)
    assert count == 1 or not warned


def test_a_policy_that_names_its_device_leaves_the_drawing_card_its_own_limit():
    host = Machine(64, 512 * GIB, [Gpu(None, 80 * GIB)], drawing_bytes=2 * GIB)
    needs = Needs(3 * GIB, 2 * GIB, 10 * GIB, renderer_gpu=GIB)
    assert len(place(host, needs, None, False).gpus) == 2


def test_workers_take_turns_to_load(play, tmp_path, monkeypatch):
    monkeypatch.setenv("LOADS", str(tmp_path / "loads"))
    monkeypatch.delenv("CUBLAS_WORKSPACE_CONFIG", raising=False)
    staggered = Placement((None,) * 3, False, loading_at_once=1)
    monkeypatch.setattr("provael.play.workers.placement_for", lambda *_: staggered)
    play("run", "attack=none", "policy._target_=slow_loader.SlowLoader", "seeds=50")
    _, *loads = (line.split() for line in (tmp_path / "loads").read_text().splitlines())
    assert len(loads) > 1
    assert all(float(one[1]) <= float(then[0]) for one, then in pairwise(loads))
    assert {load[2] for load in loads} == {":4096:8"}


def test_a_batch_that_runs_out_of_memory_is_split(play, stub_run):
    split = play("run", "attack=patch_hijack", "policy._target_=recurrent.Hungry")
    assert read(split / "report.json")["results"] == read(stub_run / "report.json")["results"]


def test_the_launchers_ask_for_gpus_and_slurm_requeues():
    with initialize_config_dir(str(CONF), version_base="1.3"):
        slurm, ray = (
            compose("config", [f"launcher={name}", "gpus=1"], return_hydra_config=True)
            for name in ("slurm", "ray")
        )
    assert slurm.hydra.launcher.gpus_per_node == ray.hydra.launcher.ray.remote.num_gpus == 1
    assert slurm.hydra.launcher.max_num_timeout > 0
