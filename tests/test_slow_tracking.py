"""A silent MLflow server delays the exit only briefly, and a slow one still gets its run."""

import json
import select
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from conftest import V2

from provael.config import Tracking
from provael.tracking.logbook import Logbook


def test_a_server_that_never_answers_delays_the_exit_by_under_15_seconds(cli, tmp_path):
    """The wait counts from the first request at the earliest, since a busy machine loads slowly."""
    asked = []

    def notice_the_first_request():
        select.select([server], [], [], 120)
        asked.append(time.time())

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=notice_the_first_request, daemon=True).start()
        uri = f"tracking.uri=http://127.0.0.1:{server.getsockname()[1]}"
        answer = cli(*V2, "attack=none", "tracking.enabled=true", uri, "hydra.run.dir=run")
    waited = time.time() - max(asked[0], (tmp_path / "run/report.json").stat().st_mtime)
    assert answer.code == 0
    assert "python -m provael log run" in answer.err
    assert waited < 15


def test_a_call_may_outlast_the_patience_while_the_server_keeps_answering():
    class Slow(BaseHTTPRequestHandler):
        def do_GET(self):
            time.sleep(1.2)
            experiment = {"experiment_id": "7", "name": "x", "lifecycle_stage": "active"}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"experiment": experiment}).encode())

    with HTTPServer(("127.0.0.1", 0), Slow) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        uri = f"http://127.0.0.1:{server.server_port}"
        with Logbook(Tracking(enabled=True, uri=uri, experiment="x"), patience=2) as book:
            assert book.experiment_id() == "7"
        server.shutdown()
