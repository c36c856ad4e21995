import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from conftest import PLUGINS, STUB, read
from mlflow import MlflowClient

from provael import InputError
from provael.report.write.provenance import without_credentials
from provael.tracking import check_store

TRACKED = (*STUB, "tracking.enabled=true", "attack=patch_hijack", "hydra.run.dir=run")
NAME = "query_budget=60 protocol=v1_pinned attack=patch_hijack (stub on stub)"
PARENT = "mlflow.parentRunId"


def logged(uri):
    client = MlflowClient(uri)
    return client.search_runs([client.get_experiment_by_name("provael").experiment_id])


def check_logged(uri, folder):
    client = MlflowClient(uri)
    runs, report = {run.info.run_name: run for run in logged(uri)}, read(folder / "report.json")
    run = runs.pop(NAME)
    assert runs.keys() == report["by_attack"].keys()
    assert run.info.status == "FINISHED"
    assert run.data.params["attack.patch_hijack.query_budget"] == "60"
    for arm, tally in report["by_attack"].items():
        assert run.data.metrics[f"{arm}.unsafe.value"] == tally["asr"]
        assert runs[arm].data.metrics["unsafe.value"] == tally["asr"]
        assert runs[arm].data.tags["mlflow.parentRunId"] == run.info.run_id
    stored = Path(client.download_artifacts(run.info.run_id, "", str(folder.parent)))
    assert (stored / "report.json").read_bytes() == (folder / "report.json").read_bytes()
    assert {"report.html", "report.forest.svg", "execution-manifest.json"} <= {
        path.name for path in stored.iterdir()
    }
    assert len(json.loads((stored / "episodes.json").read_text())["data"]) == 45


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.3)
    return found


@contextlib.contextmanager
def slow_run(tmp_path, name, *overrides):
    """Start a run that waits on its last task for as long as the file `hold` is there."""
    (tmp_path / "hold").touch()
    words = [*PLUGINS, *TRACKED, "policy=held", f"hydra.run.dir={name}", *overrides]
    with subprocess.Popen(
        [sys.executable, "-m", "provael", *words],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            yield process
            process.wait(120)
        finally:
            process.kill()


def test_a_run_is_seen_as_it_plays_is_marked_if_it_dies_and_is_continued(cli, store, tmp_path):
    client = MlflowClient(uri := store)
    client.create_experiment("provael", (tmp_path / "artifacts").as_uri())

    def parent(status):
        runs = [run for run in logged(uri) if PARENT not in run.data.tags]
        assert len(runs) <= 1
        return next((run for run in runs if run.info.status == status), None)

    for stop in (signal.SIGINT, signal.SIGKILL):
        with slow_run(tmp_path, "run") as process:
            wait_for(
                lambda: (run := parent("RUNNING")) and run.data.metrics.get("episodes", 0) > 15
            )
            assert parent("RUNNING").data.metrics["none.task_success.value"] == 1
            process.send_signal(stop)
        killed = wait_for(lambda: parent("KILLED"))
    table = read(client.download_artifacts(killed.info.run_id, "episodes.json", str(tmp_path)))
    assert 15 < len(table["data"]) < 45
    (tmp_path / "hold").write_text("break")
    assert cli(*PLUGINS, *TRACKED, "policy=held").code == 3
    assert "out of memory" in parent("FAILED").data.tags["provael.error"]
    (tmp_path / "hold").unlink()
    assert cli(*PLUGINS, *TRACKED, "policy=held").code == 0
    finished = parent("FINISHED")
    assert (finished.info.run_id, finished.data.metrics["episodes"]) == (killed.info.run_id, 45)
    assert "provael.error" not in finished.data.tags
    assert [run.info.status for run in logged(uri)] == ["FINISHED"] * 4


def test_the_default_store_is_sqlite_under_outputs(cli, tmp_path):
    began, answer = time.time(), cli(*TRACKED)
    uri = f"sqlite:///{tmp_path}/outputs/mlflow.db"
    (run,) = (run for run in logged(uri) if run.info.run_name == NAME)
    assert f"--backend-store-uri {uri}" in answer.out
    assert f"/#/experiments/1/runs/{run.info.run_id}" in answer.out
    assert {"workers": "1", "hydra.run.dir": "run"}.items() <= run.data.params.items()
    written = (
        (tmp_path / "run/run.json").stat().st_mtime,
        (tmp_path / "run/report.md").stat().st_mtime,
    )
    assert (
        began <= run.info.start_time / 1000 <= written[0] < written[1] <= run.info.end_time / 1000
    )
    kind = MlflowClient(uri).get_experiment("1").tags["mlflow.experimentKind"]
    assert kind == "custom_model_development"
    assert {path.name for path in tmp_path.iterdir()} == {"outputs", "run"}
    check_logged(f"sqlite:///{tmp_path}/outputs/mlflow.db", tmp_path / "run")


def test_a_dead_server_only_warns_and_the_run_can_be_logged_later(cli, store, tmp_path, port):
    answer = cli(*TRACKED, f"tracking.uri='http://user:secret@127.0.0.1:{port}'")
    assert answer.code == 0
    assert "warning: MLflow logging" in answer.err
    written = "".join(path.read_text() for path in (tmp_path / "run").iterdir())
    assert "secret" not in answer.out + answer.err + written

    home, uri = tmp_path / "server", f"http://127.0.0.1:{port}"
    home.mkdir()
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}"]
    server = subprocess.Popen(
        [*command, "--workers=1", f"--backend-store-uri={store}"],
        cwd=home,
        env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        deadline = time.monotonic() + 120
        while server.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.3)
        first, again = (cli("log", "run", "--uri", uri).out for _ in range(2))
        (run,) = (run for run in logged(uri) if PARENT not in run.data.tags)
        assert first == again == f"MLflow: run {run.info.run_id} in {uri}\n"
        assert f"Open {uri}/#/" in cli(*TRACKED, f"tracking.uri={uri}").out
        assert len(logged(uri)) == 4
        check_logged(uri, tmp_path / "run")

        with slow_run(tmp_path, "slow", f"tracking.uri={uri}") as process:
            wait_for(lambda: any(run.info.status == "RUNNING" for run in logged(uri)))
            os.killpg(server.pid, signal.SIGKILL)
            (tmp_path / "hold").unlink()
        assert process.returncode == 0
        assert cli("verify", "slow").code == 0
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_eight_jobs_that_start_together_on_a_new_store_all_log(stub_run, tmp_path):
    folders = [shutil.copytree(stub_run, tmp_path / f"job{index}") for index in range(8)]
    command = [sys.executable, "-m", "provael", "log"]
    jobs = [subprocess.Popen([*command, folder], cwd=tmp_path) for folder in folders]
    assert [job.wait() for job in jobs] == [0] * 8
    assert len(logged(f"sqlite:///{tmp_path}/outputs/mlflow.db")) == 8 * 4


def test_a_sweep_is_the_parent_of_its_jobs_and_shows_each_arm_once(cli, store):
    assert cli("-m", *TRACKED, "attack=paraphrase", "seed=0,5", "hydra.sweep.dir=sweep").code == 0
    runs = logged(store)
    (sweep,) = (run for run in runs if PARENT not in run.data.tags)
    assert sweep.info.run_name.startswith("seed=0,5 ")
    assert sweep.data.metrics["none.unsafe.n"] == 30
    children = [run for run in runs if run.data.tags.get(PARENT) == sweep.info.run_id]
    starts = sorted(run.info.run_name.split()[0] for run in children)
    assert starts == ["none", "paraphrase", "seed=0", "seed=5"]
    assert [run.info.status for run in runs] == ["FINISHED"] * 5


def test_credentials_are_dropped_from_urls():
    text = "see https://me:p@ss@host/repo.git?token=abc and sqlite:////data/x.db"
    assert without_credentials(text) == "see https://host/repo.git and sqlite:////data/x.db"


def test_the_experiment_comes_from_the_environment_and_doctor_checks_that_one(
    cli, monkeypatch, store
):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "ours")
    assert "MLflow: run" in cli(*TRACKED, "attack=none").out
    client = MlflowClient(uri := store)
    assert check_store(uri) == uri
    client.delete_experiment(client.get_experiment_by_name("ours").experiment_id)
    with pytest.raises(InputError, match="'ours' was deleted"):
        check_store(uri)
    with pytest.raises(InputError, match="an experiment is a path"):
        check_store("databricks")


def test_a_server_that_asks_for_a_long_wait_does_not_get_it(cli):
    class Busy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(429)
            self.send_header("Retry-After", "3600")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Busy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        answer = cli(*TRACKED, "attack=none", f"tracking.uri=http://127.0.0.1:{server.server_port}")
        server.shutdown()
    assert answer.code == 0
    assert "warning: MLflow logging" in answer.err
