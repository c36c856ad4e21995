"""Where workers go, on made-up machines."""

from collections import Counter

import pytest
from conftest import read
from hydra import compose, initialize_config_dir
from hypothesis import given, strategies as st

from provael.groups import CONF
from provael.play.placement import GIB, Gpu, Machine, Needs, place

LARGE = Needs(simulator_ram=3 * GIB, policy_ram=2 * GIB, policy_gpu=10 * GIB)


def machine(cores, ram, *gpus):
    return Machine(cores, ram * GIB, [Gpu(str(i), free * GIB) for i, free in enumerate(gpus)])


@pytest.mark.parametrize(
    ("host", "workers", "share", "expected", "shared", "words"),
    [
        (machine(2, 24), None, None, {None: 2}, False, None),
        (machine(64, 32), None, None, {None: 5}, False, "RAM"),
        (machine(64, 32), 9, None, {None: 9}, False, None),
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
