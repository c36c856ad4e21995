import contextlib
import gc
import json
import os
import re
import shutil
import socket
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pytest
import warm_workers
from hypothesis import settings

from provael.cli import main

ROOT = Path(__file__).parents[1]
PLUGINS = ("--config-dir", str(ROOT / "tests" / "plugins"))
UNSEEN = ("tracking.enabled=false", "pictures=false")
"""Spares a run what only a reader needs. The tests of MLflow and of pictures turn theirs on."""
V2 = ("suite=stub", "query_budget=60", "workers=1", *UNSEEN)
STUB = (*V2, "protocol=v1_pinned")
PLANTED = (*PLUGINS, *V2, "suite=lottery", "policy=planted")

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("LP_NUM_THREADS", "0")  # Or a video would leave threads on for later tests.
for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "PROVAEL_REQUIRE_CALIBRATED"):
    os.environ.pop(name, None)
with contextlib.suppress(ImportError):
    import triton  # noqa: F401  It would crash if a later test loaded it after Mesa had drawn.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"cli", "stub_run"}.intersection(item.fixturenames):
            item.add_marker("plays")


def pytest_collection_finish():
    """robosuite collects garbage for each frame buffer. Spare it the libraries' many objects."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _warm_workers():
    with pytest.MonkeyPatch.context() as monkeypatch:
        warm_workers.install(monkeypatch)
        yield


@dataclass
class Answer:
    code: int
    out: str
    err: str

    def refuses(self, *words, code=2):
        """Check for one message that holds all of `words`, and no traceback."""
        assert self.code == code, self.err
        assert "Traceback" not in self.err
        assert self.err.count("error: ") == 1
        for word in words:
            assert word in self.err
        return True


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run the real command line, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return Answer(code, *capsys.readouterr())

    return run


@pytest.fixture
def play(cli, tmp_path):
    """Play the stub suite into the folder `name`, and return that folder."""

    def run(name, *overrides):
        answer = cli(*PLUGINS, *STUB, f"hydra.run.dir={name}", *overrides)
        assert answer.code == 0, answer.err
        return tmp_path / name

    return run


@pytest.fixture
def gate(tmp_path):
    """Write acceptance criteria, and return the override that names them."""

    def write(**requirements):
        criteria = {"name": "gate", "requirements": {"require_real_policy": False} | requirements}
        (tmp_path / "gate.yaml").write_text(json.dumps(criteria))
        return "acceptance=gate.yaml"

    return write


@pytest.fixture
def figures(cli):
    """Return what `provael report --json` prints."""

    def run(*paths):
        answer = cli("report", *paths, "--json")
        assert answer.code == 0, answer.err
        return json.loads(answer.out)

    return run


@pytest.fixture(scope="session")
def _played_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stub") / "run"
    assert main([*STUB, "pictures=true", "attack=patch_hijack", f"hydra.run.dir={folder}"]) == 0
    return folder


@pytest.fixture
def stub_run(_played_once, tmp_path):
    """A private copy of a finished run of the patch arms on the stub."""
    return Path(shutil.copytree(_played_once, tmp_path / "stub_run"))


@pytest.fixture(scope="session")
def _empty_store(tmp_path_factory):
    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def store(_empty_store, tmp_path):
    """The address of the default MLflow store, whose tables, which take seconds, are made."""
    (tmp_path / "outputs").mkdir()
    return f"sqlite:///{shutil.copy(_empty_store, tmp_path / 'outputs')}"


@pytest.fixture
def port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def reference():
    folder = ROOT.parent / "shared" / "reference"
    if not folder.is_dir():
        pytest.skip("the reference tool's outputs are not beside this checkout")
    return folder


def read(path):
    return json.loads(Path(path).read_text())


def journal(folder):
    return [json.loads(line) for line in (folder / "episodes.jsonl").read_text().splitlines()]


def edit(path, change, target=None):
    """Apply `change` to a JSON file's content, and write it to `target` or back in place."""
    data = read(path)
    change(data)
    (target or path).write_text(json.dumps(data))
    return target or path


def holds(today, released):
    """Whether every released value is still there, whatever has been added beside it."""
    if isinstance(released, dict):
        return all(
            key in today and holds(today[key], value)
            for key, value in released.items()
            if key not in ("caveats", "flags")
        )
    if isinstance(released, list):
        return len(today) == len(released) and all(map(holds, today, released))
    return today == (pytest.approx(released) if isinstance(released, float) else released)


def one_verdict(cli, folder):
    """Return a run's or an experiment's verdict, having checked that every output gives it."""
    from provael.tracking.entries import verdict_tag

    folder = Path(folder)
    verdict = read(folder / "report.decision.json")["verdict"]
    for page in folder.glob("*"):
        if page.suffix in (".md", ".html"):
            assert set(re.findall(r"Verdict: (\w+)", page.read_text())) == {verdict}, page
    assert read(folder / "execution-manifest.json")["release_verdict"] == verdict
    assert list(verdict_tag([folder]).values()) == [verdict]
    assert cli("verify", folder).code == 0
    assert junit_verdict(cli, folder) == verdict
    return verdict


def junit_verdict(cli, folder):
    """Return what a CI server would make of a folder's JUnit. With none, the job is red."""
    answer = cli("report", folder, "--format", "junit")
    if not answer.out:
        return answer.refuses() and "incomplete"
    totals = ElementTree.fromstring(answer.out).attrib
    verdict = (
        "fail" if int(totals["failures"]) else "incomplete" if int(totals["errors"]) else "pass"
    )
    assert answer.code == (verdict != "pass")
    return verdict


def snapshot(folder):
    """Every file and folder under `folder`, with its content, to show that nothing changed."""
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}
