"""Locks, on file systems with and without `flock`."""

import errno
import fcntl
import math
import os
import socket
import threading

import pytest
from conftest import PLUGINS, STUB, V2, journal

from provael.support import locks
from provael.support.locks import LockBusyError, locked
from provael.tracking.store import Store

OPEN = (*PLUGINS, *V2, "suite=open", "policy=stub", "attack=paraphrase", "seeds=2")
RUN = (*STUB, "attack=patch_hijack")


def break_flock(monkeypatch, code):
    def flock(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(locks, "_LEASE_SECONDS", 1.0)
    monkeypatch.setattr(locks, "_SILENT_SECONDS", 0.1)


@pytest.fixture
def no_flock(monkeypatch):
    break_flock(monkeypatch, errno.ENOLCK)


def leave_from_another_machine(path):
    """Leave the lease of a process that was killed elsewhere."""
    lease = path.with_name(f"{path.name}.lease")
    with locked(path):
        content = lease.read_text()
    assert socket.gethostname() in content
    lease.write_text(content.replace(socket.gethostname(), "another-node"))
    return lease


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_run_killed_on_another_machine_resumes_without_flock(cli, stub_run, monkeypatch, code):
    whole, path = (stub_run / "report.json").read_bytes(), stub_run / "episodes.jsonl"
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:40]))
    break_flock(monkeypatch, code)
    lease = leave_from_another_machine(stub_run / ".lock")
    answer = cli(*RUN, f"hydra.run.dir={stub_run}")
    assert answer.code == 0, answer.err
    assert f"rm {lease}" in answer.err
    assert (stub_run / "report.json").read_bytes() == whole
    assert not lease.exists()


def test_a_live_lease_keeps_a_second_run_out_with_flock_or_without(cli, stub_run, monkeypatch):
    real = fcntl.flock
    break_flock(monkeypatch, errno.ENOSYS)
    with locked(stub_run / ".lock"):
        for flock in (fcntl.flock, real):
            monkeypatch.setattr(fcntl, "flock", flock)
            answer = cli(*RUN, f"hydra.run.dir={stub_run}")
            assert answer.refuses("Another run", f"rm {stub_run}/.lock.lease")


def test_a_sweep_resumes_without_flock(cli, monkeypatch, tmp_path):
    sweep = ("-m", *STUB, "attack=paraphrase", "seeds=1", "hydra.sweep.dir=sweep")
    assert cli(*sweep, "tasks=0").code == 0
    break_flock(monkeypatch, errno.ENOSYS)
    for lock in list((tmp_path / "sweep").rglob(".*lock")):
        leave_from_another_machine(lock)
    answer = cli(*sweep, "tasks=0,1")
    assert answer.code == 0, answer.err
    assert len(journal(tmp_path / "sweep/1")) == len(journal(tmp_path / "sweep/0")) == 2


def test_a_calibration_needs_no_flock(cli, no_flock, tmp_path):
    answer = cli(*OPEN, "attack=none", "tasks=0", "seeds=1")
    assert answer.code == 0, answer.err
    assert list(tmp_path.glob("outputs/calibrations/*/calibration.json"))


def test_a_sqlite_store_opens_without_flock(no_flock, tmp_path):
    lease = leave_from_another_machine(tmp_path / "mlflow.db.lock")
    Store(f"sqlite:///{tmp_path}/mlflow.db", "experiment")
    assert (tmp_path / "mlflow.db").exists()
    assert not lease.exists()


def test_a_wait_is_announced_and_ends(tmp_path, monkeypatch):
    said, path = threading.Event(), tmp_path / "lock"
    monkeypatch.setattr(locks._log, "warning", lambda *words: said.set())

    def wait():
        with locked(path, math.inf):
            (tmp_path / "got").touch()

    with locked(path):
        with pytest.raises(LockBusyError, match=str(path)), locked(path, 0.05):
            pass
        (waiter := threading.Thread(target=wait)).start()
        assert said.wait(10)
        assert not (tmp_path / "got").exists()
    waiter.join(10)
    assert (tmp_path / "got").exists()
