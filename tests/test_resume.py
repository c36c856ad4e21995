import os
import random
import resource
import signal
import subprocess
import sys
import time

import pytest
from conftest import PLUGINS, STUB, journal
from filelock import FileLock

PATCH = "attack=patch_hijack"


def test_resuming_after_a_torn_line_gives_the_same_bytes(cli, play, stub_run):
    whole = (stub_run / "report.json").read_bytes()
    lines = (stub_run / "episodes.jsonl").read_bytes().splitlines(keepends=True)
    kept = b"".join(lines[:20])
    (stub_run / "episodes.jsonl").write_bytes(kept + lines[20][:50])
    assert cli("report", stub_run).refuses("unfinished", "20 of its 45")

    play(stub_run, PATCH, "workers=2")
    assert (stub_run / "report.json").read_bytes() == whole
    assert (stub_run / "episodes.jsonl").read_bytes().startswith(kept)
    assert len(journal(stub_run)) == 45


def test_another_config_is_refused_by_name_and_nothing_is_lost(cli, stub_run):
    before = {path: path.read_bytes() for path in stub_run.glob("[!.]*")}
    answer = cli(*STUB, PATCH, "attack.patch_hijack.size=0.5", f"hydra.run.dir={stub_run}")
    assert answer.refuses("patch_hijack.settings.size (0.25 against 0.5)")
    assert {path: path.read_bytes() for path in stub_run.glob("[!.]*")} == before


def test_two_runs_cannot_share_a_folder(cli, stub_run):
    with FileLock(stub_run / ".lock"):
        assert cli(*STUB, PATCH, f"hydra.run.dir={stub_run}").refuses("Another run")


def test_a_corrupt_journal_line_is_named(cli, stub_run):
    path = stub_run / "episodes.jsonl"
    path.write_text(path.read_text().replace('"seed":1,', '"seed":', 1))
    assert cli("report", stub_run).refuses("episodes.jsonl, line 2")


@pytest.mark.parametrize(("how", "cause"), [("die", "died with exit status 9"), ("hang", "hung")])
def test_a_lost_worker_is_replaced_and_its_episode_is_a_fault(play, how, cause):
    overrides = ("policy=fragile", f"policy.how={how}", "attack=none", "seeds=1", "stall_seconds=5")
    faults = {episode["task"]: episode["fault"] for episode in journal(play("run", *overrides))}
    assert cause in faults.pop("stub/1")["message"]
    assert faults == {"stub/0": None, "stub/2": None}


def test_workers_that_keep_dying_stop_the_run_and_what_finished_is_kept(cli, tmp_path):
    answer = cli(
        *PLUGINS, *STUB, "policy=fragile", "policy.how=die", "attack=none", "hydra.run.dir=run"
    )
    assert answer.refuses("worker died", "hydra.run.dir=run", code=3)
    assert len(journal(tmp_path / "run")) == 5


LONG = (*STUB, PATCH, "seeds=40", "workers=2")


def test_resuming_after_kills_at_random_moments_gives_the_same_bytes(play, tmp_path):
    rng, path = random.Random(0), tmp_path / "run/episodes.jsonl"
    for _ in range(3):
        size = (path.stat().st_size if path.exists() else 0) + rng.randrange(1, 80_000)
        command = [sys.executable, "-m", "provael", *LONG, "hydra.run.dir=run"]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as process:
            while process.poll() is None and not (path.exists() and path.stat().st_size > size):
                time.sleep(0.002)
            process.kill()
            process.communicate(timeout=30)  # The workers hold this pipe until they have gone.
    resumed, whole = (play(name, *LONG) / "report.json" for name in ("run", "whole"))
    assert resumed.read_bytes() == whole.read_bytes()


@pytest.mark.parametrize("room", [9_000, 120_000])
def test_a_full_disk_loses_nothing(play, stub_run, tmp_path, room):
    """The first limit stops the journal, and the second the report."""
    done = subprocess.run(
        [sys.executable, "-m", "provael", *STUB, PATCH, "hydra.run.dir=run"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert done.returncode == 3
    assert "hydra.run.dir=run" in done.stderr
    assert "Traceback" not in done.stderr
    resumed = play("run", PATCH) / "report.json"
    assert resumed.read_bytes() == (stub_run / "report.json").read_bytes()


def test_ctrl_c_stops_a_hung_run_and_says_how_to_resume(tmp_path):
    overrides = ["policy=fragile", "policy.how=hang", "attack=none", "hydra.run.dir=run"]
    with subprocess.Popen(
        [sys.executable, "-m", "provael", *PLUGINS, *STUB, *overrides],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        next(line for line in process.stderr if line.startswith("3/15"))
        os.kill(process.pid, signal.SIGINT)
        # The workers share this pipe, so it closes only once they have all gone.
        _, rest = process.communicate(timeout=30)
    assert process.returncode == 130
    assert "hydra.run.dir=run" in rest
    assert "Traceback" not in rest


def test_an_unfinished_run_is_read_in_part_and_never_passes(cli, gate, stub_run):
    lines = (stub_run / "episodes.jsonl").read_bytes().splitlines(keepends=True)
    (stub_run / "episodes.jsonl").write_bytes(b"".join(lines[:7]))
    gate(max_adversarial_asr=1)
    answer = cli("report", stub_run, "--partial", "--acceptance", "gate.yaml", "--out", "part")
    assert answer.code == 1
    assert "7 of 45 episodes" in answer.err
    assert cli("verify", "part").code == 0
    assert cli("report", "part", "--acceptance", "gate.yaml").code == 1
