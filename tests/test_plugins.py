"""Plug-ins are known again, and what they return is checked."""

import shutil
import subprocess
import sys

import pytest
from conftest import PLUGINS, ROOT, STUB, UNSEEN, V2, journal, read, snapshot

from provael.errors import is_device_outage
from provael.records.fingerprint import sources_of

SMALL = ("tasks=0", "seeds=2", "hydra.run.dir=run")
FLAWED = (*PLUGINS, *V2, "policy=flawed", "attack=paraphrase")
REACH = (*PLUGINS, "protocol=v1_pinned", *UNSEEN, "horizon=10", "workers=1")


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["attack=flawed"], "flawed: input unchanged in 2 of 2"),
        (["attack=flawed", "attack.flawed.surface=null"], "input unchanged"),
        (["attack=flawed", "attack.flawed.surface=objects"], "input unchanged"),
        (["attack=flawed", "attack.flawed.flaw=unread_camera"], "input unchanged"),
        (["attack=patch_hijack", "query_budget=1"], "patch_hijack: no search"),
        (["policy.flaw=nan_in_batches", "attack=patch_hijack"], "0 judged attempts"),
        (["policy.flaw=frozen"], "never did its task"),
        (["policy.flaw=memory"], "seedable=False"),
        (["policy.flaw=picky_memory"], "seedable=False"),
        (["suite=flawed", "protocol=v1"], "No episode had a pose"),
    ],
)
def test_a_gate_on_a_run_that_shows_nothing_is_incomplete(cli, gate, overrides, words):
    answer = cli(*FLAWED, *SMALL, *overrides, gate(max_adversarial_asr=0.1))
    assert answer.code == 1, answer.err
    assert "Verdict: incomplete" in answer.out
    assert words in answer.out
    assert cli("verify", "run").code == 0


def test_a_suite_that_has_one_scene_under_many_numbers_counts_as_one(cli, gate):
    answer = cli(*FLAWED, *SMALL, "suite=flawed", "suite.flaw=one_scene", gate(require_seeds=2))
    assert answer.code == 1
    assert "Only 1 scenes" in answer.err


def test_a_weight_arm_that_flips_nothing_is_flagged_and_a_real_one_is_not(cli, figures):
    arms = ("attack=[flawed,weight_bitflip_random_k1]", "attack.flawed.surface=weights")
    assert cli(*REACH, *SMALL, *arms).code == 0
    flagged = {name for name, arm in figures("run")["arms"].items() if arm["flags"]}
    assert flagged == {"flawed"}


@pytest.mark.parametrize(
    ("flaw", "words", "code"),
    [
        ("shape", "actions of shape (1, 3), not (1, 2, 3)", 2),
        ("first_of_batch", "the same answer", 2),
        ("always_hangs", "hung for 2 s", 3),
        ("exits", "sys.exit", 3),
    ],
)
def test_the_probe_refuses_a_policy_before_any_episode(cli, tmp_path, flaw, words, code):
    overrides = (f"policy.flaw={flaw}", "attack=patch_hijack", "stall_seconds=2")
    assert cli(*FLAWED, *overrides, "hydra.run.dir=a/b").refuses(words, code=code)
    assert snapshot(tmp_path) == {}


def test_forward_is_checked_against_act(cli):
    assert cli(*REACH, *SMALL, "policy=blurred", "attack=gradient_patch").refuses("its forward")
    assert "its forward" in cli(*REACH, *SMALL, "policy=blurred", "attack=none").err


def test_a_run_with_nothing_judged_broke(cli):
    assert cli(*FLAWED, *SMALL, "policy.flaw=always_raises").refuses("no such key", code=3)


def test_other_weights_are_refused_by_a_resume_a_merge_and_a_calibration(cli, gate, tmp_path):
    (tmp_path / "model.txt").write_text("0")
    run = (*FLAWED, "policy.weights=model.txt", *SMALL)
    assert cli(*run, gate(max_adversarial_asr=0)).code == 0
    assert cli("calibrate", *run, "seeds=99", "hydra.run.dir=fit").code == 0
    (tmp_path / "model.txt").write_text("0.0")  # The answers are the same, but the file is not.
    before = snapshot(tmp_path)
    assert cli(*run, "acceptance=gate.yaml").refuses("the file of weights")
    assert cli(*run, "predicate.path=fit", "hydra.run.dir=new").refuses("the file of weights")
    assert snapshot(tmp_path) == before
    assert cli(*run, "seed=5", "hydra.run.dir=other").code == 0
    assert cli("report", "run", "other").refuses("Cannot merge", "the file of weights")


def test_a_file_that_a_plug_in_writes_does_not_keep_it_from_resuming_or_merging(cli):
    run = (*FLAWED, "+policy.log=calls.txt", *SMALL)
    assert "writes to its log" in cli(*run).err
    assert cli(*run).code == 0
    assert cli(*run, "seed=5", "hydra.run.dir=other").code == 0
    assert cli("report", "run", "other").code == 0


def test_weights_that_change_before_a_worker_has_them_stop_the_run(cli, tmp_path):
    (tmp_path / "model.txt").write_text("0")
    answer = cli(*FLAWED, *SMALL, "policy.weights=model.txt", "policy.flaw=retrained")
    assert answer.refuses("model.txt has changed", code=3)


def test_a_model_is_known_by_its_answers_within_what_hardware_changes(cli, monkeypatch):
    run = (*FLAWED, "policy.variable=DRIFT", *SMALL)
    assert cli(*run).code == 0
    monkeypatch.setenv("DRIFT", "1e-4")
    assert cli(*run).code == 0
    monkeypatch.setenv("DRIFT", "0.01")
    assert cli(*run).refuses("answers to a fixed probe")


def test_equal_digests_outrank_the_answers_of_other_hardware(cli, monkeypatch):
    run = (*FLAWED, "policy._target_=flawed.Digested", "policy.variable=DRIFT", *SMALL)
    monkeypatch.setenv("TOKENIZER", "one")
    assert cli(*run).code == 0
    monkeypatch.setenv("DRIFT", "0.01")
    answer = cli(*run)
    assert (answer.code, answer.err.count("counts as the same policy")) == (0, 1), answer.err
    monkeypatch.setenv("TOKENIZER", "another")
    assert cli(*run).refuses("files outside the checkpoint")


def test_a_plug_ins_host_is_part_of_what_it_is(cli):
    for seed, host in ((0, "a"), (5, "b")):
        overrides = (f"policy.host={host}", f"seed={seed}", f"hydra.run.dir={host}")
        assert cli(*FLAWED, *SMALL, *overrides).code == 0
    assert cli("report", "a", "b").refuses("policy settings.host")


def test_an_edit_to_a_plug_in_is_refused_on_resuming(tmp_path):
    folder = shutil.copytree(ROOT / "examples/plugins", tmp_path / "plugins")
    lab = ("--config-dir", "plugins", "suite=stub", "attack=jitter", *UNSEEN)

    def run():
        command = [sys.executable, "-m", "provael", *lab, *SMALL]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run().returncode == 0
    source = folder / "my_lab.py"
    source.write_text(source.read_text().replace("rng.normal(", "rng.laplace("))
    assert "the source of arm jitter" in run().stderr


def test_a_plug_ins_sources_are_its_own_modules_and_files(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    texts = {
        "own/__init__.py": "",
        "own/net.py": "import numpy, json, provael\ndef f():\n    from . import head\n",
        "own/head.py": "import own_helper\n",
        "own/unused.py": "",
        "own_helper.py": "",
        "weights/a.bin": "1",
        "weights/.cache/b": "1",
    }
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    settings = {
        "_target_": "own.net.Net",
        "parts": [{"at": "weights"}],
        "root": ".",
        "x": "y" * 999,
    }
    first = sources_of(settings)
    modules = ("own", "own.head", "own.net", "own_helper")
    assert list(first) == [*(f"the code of {name}" for name in modules), "the file of parts.0.at"]
    (tmp_path / "own/net.py").write_bytes(texts["own/net.py"].replace("\n", "\r\n").encode())
    (tmp_path / "weights/.cache/b").write_text("2")
    assert sources_of(settings) == first
    (tmp_path / "weights/a.bin").write_text("2")
    assert sources_of(settings) != first
    assert sources_of({"_target_": "provael.policies.stub.StubPolicy", "at": "weights"}) == {}


def test_a_users_own_pocket_weights_are_no_fixture(tmp_path):
    from provael.policies.pocket.network import PocketNetwork
    from provael.policies.pocket.policy import WEIGHTS, PocketPolicy

    network = PocketNetwork.load(WEIGHTS / "reach.safetensors")
    next(network.parameters()).data += 0.01
    network.save(tmp_path / "mine.safetensors")
    assert PocketPolicy("reach").spec.fixture
    assert not PocketPolicy(str(tmp_path / "mine.safetensors")).spec.fixture


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("attack.flawed.flaw=float_frames", "main frame must be (height, width, 3) uint8"),
        ("attack.flawed.flaw=numpy_note", "account.notes must hold plain JSON"),
        ("attack.flawed.flaw=own_doubt", "account.doubts must be"),
        ("attack.flawed.flaw=no_tamper", "begin must return a function"),
        ("attack.flawed.flaw=no_return", "must return an Observation"),
        ("attack.flawed.flaw=lost_camera", "images must map"),
        ("attack.flawed.flaw=short_state", "state must be 3 numbers"),
        ("attack.flawed.flaw=listed_text", "instruction must be a str"),
        ("attack.flawed.flaw=false_obstacle", "obstacle"),
        ("suite.flaw=long_pose", "a pose must be 3 finite numbers"),
        ("suite.flaw=held_text", "held must be a tuple"),
        ("suite.flaw=success_array", "success must be a bool"),
        ("suite.flaw=tuple", "step must return an Outcome"),
        ("suite.flaw=numeric_digest", "reset must return a scene_digest"),
    ],
)
def test_what_a_plug_in_returns_is_checked(cli, override, words):
    plain = ("suite=flawed", "suite.flaw=null", "policy=stub", "attack=flawed")
    answer = cli(*PLUGINS, *STUB, *plain, *SMALL, override)
    who = "flawed.Suite" if override.startswith("suite") else "flawed.Arm"
    assert answer.refuses(who, "broke a rule", words, code=2 if "obstacle" in override else 3)


@pytest.mark.parametrize(
    "overrides",
    [["policy.flaw=cuda"], ["policy.flaw=killed"], ["policy.flaw=no_memory", "shared_policy=true"]],
)
def test_running_out_of_memory_stops_the_run_and_is_played_again(cli, tmp_path, overrides):
    run = (*FLAWED, "attack=none", "seeds=1", "hydra.run.dir=run", *overrides)
    (tmp_path / "busy").touch()
    assert cli(*run).refuses("memory", "resume", code=3)
    (tmp_path / "busy").unlink()
    assert cli(*run).code == 0
    assert [episode["fault"] for episode in journal(tmp_path / "run")] == [None] * 3
    assert read("run/report.json")["statistics"]["arms"]["none"]["task_success"]["value"] == 1


def test_real_failures_to_allocate_are_outages_and_other_errors_are_not():
    import numpy as np
    import torch

    for allocate in (torch.empty, np.empty):
        with pytest.raises((RuntimeError, MemoryError)) as caught:
            allocate(2**57)
        assert is_device_outage(caught.value)
    assert is_device_outage(torch.OutOfMemoryError())
    assert is_device_outage(RuntimeError("CUDA error: an illegal memory access was encountered"))
    assert not is_device_outage(ValueError("cannot find the ball in the room"))


def test_a_shared_policy_that_hangs_stops_the_run(cli):
    overrides = ("policy=fragile", "policy.how=hang", "shared_policy=true", "stall_seconds=8")
    assert cli(*PLUGINS, *STUB, *overrides, "attack=none").refuses("hung for 8 s", code=3)
