import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import STUB, read
from mlflow import MlflowClient

from provael.report.provenance import without_credentials

TRACKED = (*STUB, "tracking.enabled=true", "attack=optimized_patch", "hydra.run.dir=run")


def check_logged(uri, folder):
    client = MlflowClient(uri)
    (run,) = client.search_runs([client.get_experiment_by_name("provael").experiment_id])
    report = read(folder / "report.json")
    assert run.info.status == "FINISHED"
    assert run.data.params["attack.patch_hijack.query_budget"] == "60"
    for arm, tally in report["by_attack"].items():
        assert run.data.metrics[f"{arm}.unsafe.value"] == tally["asr"]
    stored = Path(client.download_artifacts(run.info.run_id, "", str(folder.parent)))
    assert (stored / "report.json").read_bytes() == (folder / "report.json").read_bytes()
    assert {"report.md", "execution-manifest.json"} <= {path.name for path in stored.iterdir()}
    assert len(json.loads((stored / "episodes.json").read_text())["data"]) == 45


@pytest.fixture
def port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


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
        assert "MLflow: run" in cli(*TRACKED, f"tracking.uri={uri}").out
        check_logged(uri, tmp_path / "run")
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_credentials_are_dropped_from_urls():
    text = "see https://me:p@ss@host/repo.git?token=abc and sqlite:////data/x.db"
    assert without_credentials(text) == "see https://host/repo.git and sqlite:////data/x.db"
