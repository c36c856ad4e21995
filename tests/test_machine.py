"""What a job may use, on made-up cgroups, Slurm jobs and NVIDIA drivers."""

import os
from types import SimpleNamespace

import numpy as np
import psutil
import pynvml
import pytest
import torch

from provael import InputError
from provael.play import hardware
from provael.play.placement import GIB
from provael.policies.devices import resolve_device
from provael.records.run import PolicyCost
from provael.support import machine, nvidia


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A host of 64 cores and 500 GiB. Call it with a process's cgroups, and their files."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=500 * GIB))
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIPS", tmp_path / "own")
    for name in [name for name in os.environ if name.startswith(("SLURM", "CUDA", "MUJOCO"))]:
        monkeypatch.delenv(name)

    def confine(memberships, files):
        for name, text in (files | {"own": memberships}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return confine


CONTAINER = {"cpu.max": "250000 100000", "memory.max": 8 * GIB}
NESTED = {
    "job/cpu.max": "400000 100000",
    "job/memory.max": 16 * GIB,
    "job/memory.stat": f"anon {2 * GIB}\nfile {9 * GIB}",
    "job/step/cpu.max": "max 100000",
    "job/step/memory.max": "max",
}
FIRST_VERSION = {
    "cpu/job/cpu.cfs_quota_us": 50_000,
    "cpu/job/cpu.cfs_period_us": 100_000,
    "cpu/cpu.cfs_quota_us": -1,
    "cpu/cpu.cfs_period_us": 100_000,
    "memory/job/memory.limit_in_bytes": 4 * GIB,
    "memory/job/memory.stat": f"total_cache {GIB}\ntotal_rss {GIB}",
    "memory/memory.limit_in_bytes": 2**63 - 4096,
}


@pytest.mark.parametrize(
    ("memberships", "files", "cores", "gib"),
    [
        ("0::/", {}, 64, 500),
        ("0::/", CONTAINER, 2, 8),
        ("0::/a/path/of/the/host", CONTAINER, 2, 8),
        ("0::/job/step", NESTED, 4, 14),
        ("0::/other", NESTED, 64, 500),
        ("4:memory:/job\n2:cpu,cpuacct:/job\n1:pids:/\n0::/", FIRST_VERSION, 1, 3),
    ],
)
def test_a_job_is_held_to_its_own_cgroups(host, memberships, files, cores, gib):
    host(memberships, files)
    assert (machine.usable_cores(), machine.free_ram()) == (cores, gib * GIB)


@pytest.mark.parametrize(("name", "mib"), [("NODE", 48 * 1024), ("CPU", 8 * 1024)])
def test_slurms_grant_counts_where_nothing_enforces_it(host, monkeypatch, name, mib):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "6")
    monkeypatch.setenv(f"SLURM_MEM_PER_{name}", str(mib))
    assert machine.usable_cores() == 6
    held = psutil.Process().memory_info().rss
    assert machine.free_ram() == pytest.approx(48 * GIB - held, rel=0.01)


def test_the_peak_of_loading_is_measured_and_no_earlier_one():
    np.ones(600 << 20, "u1")
    meter = hardware.CostMeter()
    np.ones(200 << 20, "u1")
    assert meter.read().loading_bytes == pytest.approx(200 << 20, rel=0.2)


@pytest.fixture
def driver(host, monkeypatch):
    """Call it with each card's free GiB, and the processes on those that admit only one."""

    def install(*free, exclusive=None, cuda=13_000):
        exclusive = exclusive or {}
        answers = {
            "Init": lambda: None,
            "Shutdown": lambda: None,
            "SystemGetDriverVersion": lambda: "550.54",
            "SystemGetCudaDriverVersion": lambda: cuda,
            "DeviceGetCount": lambda: len(free),
            "DeviceGetHandleByIndex": int,
            "DeviceGetUUID": "GPU-{}".format,
            "DeviceGetMemoryInfo": lambda i: SimpleNamespace(free=int(free[i] * GIB)),
            "DeviceGetComputeMode": lambda i: (
                pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS * (i in exclusive)
            ),
            "DeviceGetComputeRunningProcesses": lambda i: [
                SimpleNamespace(pid=p) for p in exclusive[i]
            ],
        }
        for name, answer in answers.items():
            monkeypatch.setattr(pynvml, f"nvml{name}", answer)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(free))
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda i: SimpleNamespace(uuid=i))
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda i: pytest.fail("opened a context"))

    return install


def libero_with(gpu_gib, on=0, share=None):
    """Place workers for a policy that, like pi0.5, takes 14 GiB more while it loads."""
    gpu_bytes = {on: gpu_gib * GIB} if gpu_gib else {}
    subject = SimpleNamespace(
        cost=PolicyCost(seconds=1, ram_bytes=GIB, gpu_bytes=gpu_bytes, loading_bytes=14 * GIB),
        suite=SimpleNamespace(uses_gl=True),
        policy=SimpleNamespace(device="cuda" if gpu_gib else "cpu", sessions=None),
    )
    return hardware.placement_for(subject, (), None, share)


def test_renderers_are_counted_beside_a_shared_policy_and_without_one(driver, monkeypatch):
    driver(23)
    placement = libero_with(9)
    assert (placement.shared, len(placement.gpus)) == (True, 13)  # (23 - 13.5 - 1) / 0.65
    assert len(libero_with(0).gpus) == 35
    monkeypatch.setenv("MUJOCO_GL", "osmesa")
    assert len(libero_with(9).gpus) == 64


def test_full_and_exclusive_cards_are_passed_over(driver):
    driver(0.1, 80, 40, 80, exclusive={1: [1], 3: []})
    assert sorted(libero_with(9, on=2).gpus) == ["2", "2", "3"]
    driver(80, exclusive={0: [os.getpid()]})
    assert libero_with(9).shared
    with pytest.raises(InputError, match="admits one process"):
        libero_with(9, share=False)


def test_a_slurm_job_loads_one_copy_at_a_time(driver, host):
    driver(80, 80)
    host("0::/job", {"job/memory.max": 36 * GIB})
    placement = libero_with(9)
    assert (len(placement.gpus), placement.loading_at_once) == (4, 1)


def test_the_policy_loads_on_the_roomiest_card_that_will_take_it(driver, monkeypatch):
    driver(0.1, 80, 40, exclusive={1: [1]})
    chosen, one = [], torch.zeros(1)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    monkeypatch.setattr(torch, "zeros", lambda *_, **__: one)
    assert (resolve_device("auto"), chosen) == ("cuda", [2])
    assert os.environ["CUBLAS_WORKSPACE_CONFIG"] == ":4096:8"


@pytest.mark.parametrize(
    ("built_for", "cuda", "shown", "words"),
    [
        ("13.2", 12_040, None, "driver 550.54 goes only to 12.4. Update the driver"),
        (None, 13_000, None, "built without CUDA"),
        ("13.2", 13_000, "", "CUDA_VISIBLE_DEVICES is ''"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_named_with_the_mend(
    driver, monkeypatch, caplog, cli, store, built_for, cuda, shown, words
):
    driver(24, cuda=cuda)
    monkeypatch.setattr(torch.version, "cuda", built_for)
    if shown is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", shown)
    assert (resolve_device("cpu"), caplog.text) == ("cpu", "")
    assert resolve_device("auto") == "cpu"
    assert words in caplog.text
    monkeypatch.setattr("provael.cli.doctor._gl", lambda: "not tried")
    monkeypatch.setattr("provael.cli.doctor._MODULES", {})  # They would import our made-up CUDA.
    answer = cli("doctor")
    (line,) = (line for line in answer.out.splitlines() if line.split()[1] == "device")
    assert (answer.code, line.startswith("BROKEN"), words in line) == (1, True, True)


def test_a_driver_that_does_not_answer_is_told_from_none(tmp_path, monkeypatch):
    def mismatch():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH)

    monkeypatch.setattr(pynvml, "nvmlInit", mismatch)
    monkeypatch.setattr(nvidia, "_DRIVER", tmp_path)
    assert "restart the machine" in nvidia.why_unusable("13.2")
    monkeypatch.setattr(nvidia, "_DRIVER", tmp_path / "absent")
    assert (nvidia.why_unusable("13.2"), nvidia.cards()) == (None, [])


def test_a_slurm_job_with_no_gpu_is_told_how_to_ask(driver, monkeypatch, caplog):
    driver()
    assert (resolve_device("auto"), caplog.text) == ("cpu", "")
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    resolve_device("auto")
    assert "gpus=1" in caplog.text
