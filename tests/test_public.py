"""The names that programs are written against: today's, and those of earlier releases."""

import inspect
import json
import pkgutil
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest
from conftest import ROOT, STUB, read

import provael

RELEASED = ROOT / "tests/released/0.1.0"


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_every_released_name_takes_its_released_arguments(release):
    if has_libero := find_spec("libero"):
        pkgutil.resolve_name("provael.suites.libero.bootstrap:load_libero")(None)
    lines = (RELEASED.parent / release / "public_names.txt").read_text().splitlines()
    assert len(lines) > 700
    for line in lines:
        name, _, listed = line.removesuffix(")").partition("(")
        if "libero" in name and not has_libero:
            continue
        found = pkgutil.resolve_name(name)
        if not listed:
            continue
        signature, words = inspect.signature(found), listed.split(", ")
        star = next((at for at, word in enumerate(words) if word[0] == "*"), len(words))
        positional = [word.rstrip("=") for word in words[:star]]
        assert list(signature.parameters)[:star] == positional, name
        named = [word for word in words if word[0] != "*"]
        signature.bind(**{word.rstrip("="): None for word in named})
        signature.bind(**{word: None for word in named if word[-1] != "="})


def test_a_program_of_the_last_release_still_runs(tmp_path):
    from provael.records.row import Row
    from provael.report.lens import Lens
    from provael.report.scoring import score
    from provael.report.sources import read_shard
    from provael.report.statistics import analyse
    from provael.report.study import Study

    from provael.api import configure
    from provael.play.folder import complete
    from provael.play.jobs import jobs
    from provael.play.plan import plan
    from provael.records.schema9 import ResultV2
    from provael.report import counts
    from provael.report.assembly import assemble

    config = configure([*STUB, "attack=none", "tasks=0", "seeds=2"])
    run = plan(config)
    rows = [score(run, e) for e in complete(tmp_path / "e.jsonl", run, jobs(run), crew=config)]
    assert counts.count(rows, counts.task_success) == (2, 2)
    study = Study(assemble(run.design(), rows, "here"), (Path("here"),), run.design())
    assert analyse(study=study).arms["none"].task_success.value == 1
    assert run.essence("policy") == run.settings["policy"]

    whole, cut = (read_shard(RELEASED / "v2", lens=Lens(version)) for version in ("v2", "v1"))
    assert (whole.report.protocol, cut.report.protocol) == ("v2", "v1")
    assert isinstance(whole, Study)
    row = whole.report.rows[2]
    assert isinstance(row, Row)
    assert json.loads(row.line) == read(RELEASED / "v2/report.json")["results"][2]
    again = ResultV2.model_validate_json(row.line).row(fixed_horizon=True)
    assert (again.line, again.unsafe_steps) == (row.line, row.unsafe_steps)
    assert replace(row, seed=9).key.seed == 9
    flags = dict.fromkeys(("played", "judged", "unsafe", "task_success", "hazard", "blind"), True)
    numbers = dict.fromkeys(("seed", "repeat", "steps", "init_state"), 0)
    texts = dict.fromkeys(("task", "attack", "family", "instruction", "line"), "x")
    assert Row(**flags, **numbers, **texts).line == "x"


def test_a_name_that_never_was_is_still_an_error():
    with pytest.raises(ImportError):
        from provael.report.counts import nothing
    with pytest.raises(ImportError):
        from provael.config import nothing  # noqa: F401


def test_importing_the_package_imports_nothing_heavy():
    script = "import sys, provael; print(*sys.modules); provael.Policy; print(*sys.modules)"
    at_first, for_a_plug_in = subprocess.check_output([sys.executable, "-c", script]).splitlines()
    assert b"numpy" not in at_first.split()
    assert b"numpy" in for_a_plug_in.split()
    assert not {b"torch", b"scipy", b"mlflow", b"mujoco"} & set(for_a_plug_in.split())


@pytest.mark.parametrize("name", provael.__all__)
def test_a_public_name_is_listed_in_the_docs_and_has_docstrings(name):
    assert f"### `{name}`" in (ROOT / "docs/api.md").read_text()
    found = getattr(provael, name)
    if inspect.isclass(found) or inspect.isfunction(found):
        members = [member for key, member in vars(found).items() if not key.startswith("_")]
        for part in (found, *members):
            if part is found or inspect.isfunction(part) or isinstance(part, property):
                assert part.__doc__, part
                assert not part.__doc__.startswith(f"{name}(")  # What a dataclass makes up.
