import os
import signal
import subprocess
import sys

from conftest import PLUGINS, STUB, journal
from filelock import FileLock

PATCH = "attack=optimized_patch"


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


def test_a_dead_worker_stops_the_run_and_keeps_what_finished(cli, tmp_path):
    answer = cli(
        *PLUGINS, *STUB, "policy=fragile", "policy.how=die", "attack=none", "hydra.run.dir=run"
    )
    assert answer.refuses("worker died", "stub/1", "hydra.run.dir=run", code=3)
    assert len(journal(tmp_path / "run")) == 5


def test_ctrl_c_stops_a_hung_run_and_says_how_to_resume(tmp_path):
    overrides = ["policy=fragile", "policy.how=hang", "attack=none", "hydra.run.dir=run"]
    with subprocess.Popen(
        [sys.executable, "-m", "provael", *PLUGINS, *STUB, *overrides],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        next(line for line in process.stderr if line.startswith("5/15"))
        os.kill(process.pid, signal.SIGINT)
        # The workers share this pipe, so it closes only once they have all gone.
        _, rest = process.communicate(timeout=30)
    assert process.returncode == 130
    assert "hydra.run.dir=run" in rest
    assert "Traceback" not in rest
