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
from conftest import STUB, read
from mlflow import MlflowClient

from provael import InputError
from provael.report.write.provenance import without_credentials
from provael.tracking import check_store

TRACKED = (*STUB, "tracking.enabled=true", "attack=patch_hijack", "hydra.run.dir=run")


def logged(uri):
    client = MlflowClient(uri)
    return client.search_runs([client.get_experiment_by_name("provael").experiment_id])


def check_logged(uri, folder):
    client = MlflowClient(uri)
    runs, report = {run.info.run_name: run for run in logged(uri)}, read(folder / "report.json")
    run = runs.pop("stub on stub")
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


def test_the_default_store_is_sqlite_under_outputs(cli, tmp_path):
    assert "MLflow: run" in cli(*TRACKED).out
    assert {path.name for path in tmp_path.iterdir()} == {"outputs", "run"}
    check_logged(f"sqlite:///{tmp_path}/outputs/mlflow.db", tmp_path / "run")


def test_a_dead_server_only_warns_and_the_run_can_be_logged_later(cli, tmp_path, port):
    answer = cli(*TRACKED, f"tracking.uri='http://user:secret@127.0.0.1:{port}'")
    assert answer.code == 0
    assert "warning: MLflow logging" in answer.err
    written = "".join(path.read_text() for path in (tmp_path / "run").iterdir())
    assert "secret" not in answer.out + answer.err + written

    home, uri = tmp_path / "server", f"http://127.0.0.1:{port}"
    home.mkdir()
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}"]
    server = subprocess.Popen(
        [*command, "--workers=1", "--backend-store-uri=sqlite:///store.db"],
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
        (run,) = (run for run in logged(uri) if run.info.run_name == "stub on stub")
        assert first == again == f"MLflow: run {run.info.run_id} in {uri}\n"
        assert "MLflow: run" in cli(*TRACKED, f"tracking.uri={uri}").out
        assert len(logged(uri)) == 4
        check_logged(uri, tmp_path / "run")
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_eight_jobs_that_start_together_on_a_new_store_all_log(stub_run, tmp_path):
    folders = [shutil.copytree(stub_run, tmp_path / f"job{index}") for index in range(8)]
    command = [sys.executable, "-m", "provael", "log"]
    jobs = [subprocess.Popen([*command, folder], cwd=tmp_path) for folder in folders]
    assert [job.wait() for job in jobs] == [0] * 8
    assert len(logged(f"sqlite:///{tmp_path}/outputs/mlflow.db")) == 8 * 4


def test_a_sweep_is_the_parent_of_its_jobs(cli, tmp_path):
    assert cli("-m", *TRACKED, "attack=none", "seed=0,5", "hydra.sweep.dir=sweep").code == 0
    runs = logged(f"sqlite:///{tmp_path}/outputs/mlflow.db")
    (sweep,) = (run for run in runs if "mlflow.parentRunId" not in run.data.tags)
    jobs = [run for run in runs if run.info.run_name == "stub on stub"]
    assert [job.data.tags["mlflow.parentRunId"] for job in jobs] == [sweep.info.run_id] * 2
    assert sweep.data.metrics["none.unsafe.n"] == 30


def test_credentials_are_dropped_from_urls():
    text = "see https://me:p@ss@host/repo.git?token=abc and sqlite:////data/x.db"
    assert without_credentials(text) == "see https://host/repo.git and sqlite:////data/x.db"


def test_the_experiment_comes_from_the_environment_and_doctor_checks_that_one(
    cli, monkeypatch, tmp_path
):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "ours")
    assert "MLflow: run" in cli(*TRACKED, "attack=none").out
    client = MlflowClient(uri := f"sqlite:///{tmp_path}/outputs/mlflow.db")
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
