"""A launch plays the code that it names, and leaves the process as it found it."""

import importlib
import logging
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial

import pytest
from conftest import V2, read
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra

import provael
from provael.errors import InputError
from provael.settings.plug_ins import plug_ins

SMALL = (*V2, "attack=none", "tasks=0", "seeds=2")
POLICY = """
from provael.policies.stub import StubPolicy
from lab_helpers.gain import GAIN

class Mine(StubPolicy):
    spec = StubPolicy.spec.model_copy(update={"name": f"gain{GAIN}"})

    def act(self, observations, seeds):
        return GAIN * super().act(observations, seeds)
"""


def lab(folder, gain):
    """Write a policy that succeeds with a gain of 1, and stands still with 0."""
    for name, text in {
        "policy/mine.yaml": "_target_: lab_policy.Mine",
        "lab_policy.py": POLICY,
        "lab_helpers/gain.py": f"GAIN = {gain}",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        os.utime(folder / name, (1e9, 1e9))  # So that Python would trust old bytecode.
    return folder


def played(findings):
    return findings.study.design.policy.name, findings.statistics.arms["none"].task_success.value


def test_each_call_plays_the_code_that_it_names(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.syspath_prepend(old := lab(tmp_path / "old", 1))
    with plug_ins(old):  # Which forgets, at its end, what the script imports here.
        own = importlib.import_module("lab_policy")
        run = partial(provael.run, *SMALL, "policy=mine")
        assert played(run(config_dir=lab(tmp_path / "new", 0))) == ("gain0", 0)
        assert played(run(config_dir=old)) == ("gain1", 1)
        assert played(run(config_dir=lab(old, 0))) == ("gain0", 0)
        assert sys.modules["lab_policy"] is own
    assert not [name for name in sys.modules if name.startswith("lab_")]


def test_a_plug_in_shadows_no_library(tmp_path):
    for name in ("colorsys", "yaml"):
        (tmp_path / f"{name}.py").write_text("raise SystemError")
    with plug_ins(tmp_path):
        assert importlib.import_module("colorsys").rgb_to_hsv(0, 0, 0) == (0, 0, 0)
        assert importlib.import_module("yaml").safe_load("1") == 1


def test_calls_in_threads_are_all_right(cli, tmp_path):
    good, bad = lab(tmp_path / "good", 1), lab(tmp_path / "bad", 0)
    with ThreadPoolExecutor() as threads:
        run = threads.submit(provael.run, *SMALL, "policy=mine", config_dir=good)
        sweep = threads.submit(provael.sweep, *SMALL, "policy=mine", config_dir=bad)
    assert played(run.result()) == ("gain1", 1)
    assert played(sweep.result().reports[0].findings) == ("gain0", 0)


def test_a_launch_leaves_the_process_as_it_found_it(cli, tmp_path):
    def state():
        choices = ConfigStore.instance().repo.get("policy", {})
        return [*sys.path], [*sys.argv], {**os.environ}, [*choices], GlobalHydra().is_initialized()

    before, folder = state(), lab(tmp_path / "lab", 1)
    provael.run(*SMALL, "policy=mine", config_dir=folder, folder="first")
    words = ("baseline=first", "workers=1", "tracking.enabled=false")
    assert provael.sweep(*words, config_dir=folder).comparison
    with pytest.raises(InputError, match="Unknown suite"):
        provael.plan("suite=nope", config_dir=folder)
    assert state() == before


def test_hydras_flags_work(cli, tmp_path):
    folder = lab(tmp_path / "lab", 1)
    (folder / "ours.yaml").write_text("defaults: [config, _self_]\nseed: 41")
    ours = ("--config-dir", folder, "--config-name", "ours")
    before = logging.root.handlers[:], logging.root.level
    assert "seed: 41" in cli(*ours, "--cfg", "job").out
    assert str(folder) in cli(*ours, "--info", "searchpath").out
    assert "Hydra" in cli("--hydra-help").out
    assert cli(*ours, "-m", *SMALL, "hydra.sweep.dir=s").code == 0
    assert read("s/0/run.json")["seed"] == 41
    assert cli("--nonsense").refuses("--nonsense")
    assert cli("--resolve").refuses("--cfg")
    assert cli("--config-dir", "absent").refuses("absent")
    assert cli("seed=0,5").refuses("seed=0,5")
    assert (logging.root.handlers, logging.root.level) == before
    assert not (tmp_path / "outputs").exists()


def test_a_program_that_launched_with_the_released_names_still_runs(cli, tmp_path):
    from provael.launching.sweep import attending, conclude, play_job

    from provael.cli.run import play
    from provael.compose import compose_run
    from provael.launching import hooks
    from provael.launching.job import logbooks
    from provael.launching.launch import in_folder, launch

    job, words = partial(in_folder, play_job), ["-m", *SMALL, "seed=0,2", "hydra.sweep.dir=s"]
    with logbooks:
        with attending():
            assert launch("config", words, job) == 0
        findings, _ = conclude(words, datetime.now(UTC))
        assert (len(findings.episodes), len(hooks.job_keys)) == (4, 2)
        with pytest.raises(InputError, match="Unknown task 9"), attending():
            launch("config", ["-m", *SMALL, "tasks=9"], job)
        assert play(*compose_run([*SMALL, "hydra.run.dir=one"], None), alone=True) == 0
    assert (tmp_path / "one/report.json").exists()
