"""Files and overrides as people type them."""

import subprocess
import sys

import numpy as np
import pytest
from conftest import PLUGINS, STUB, V2, journal, read, snapshot

import provael
from provael.records.acceptance import load_acceptance
from provael.report.read.rescoring import predicate_settings
from provael.settings.overrides import as_hydra_reads
from provael.support.fonts import wide_font

ONE = (*V2, "attack=none", "tasks=0", "seeds=1")


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("name: no\nversion: 1.10\nrequirements: {require_seeds: 010}", "1.10"),
        ("name: no\nversion: 2026-01-31\nrequirements:\n  require_seeds: 1e1", "2026-01-31"),
        ('{"name": "no", "version": 1.10, "requirements": {"require_seeds ": 10}}', "1.10"),
        ("name: no\nrequirements: {<<: {require_seeds: 10}, max_adversarial_asr: null}", "1"),
    ],
)
def test_text_stays_text_and_numbers_are_decimal(tmp_path, text, version):
    (tmp_path / "gate").write_text(text)
    criteria = load_acceptance(tmp_path / "gate")
    assert (criteria.name, criteria.version) == ("no", version)
    assert criteria.requirements.require_seeds == 10


def test_a_box_takes_numbers_in_any_decimal_form(tmp_path):
    (tmp_path / "box").write_text("low: [-.4, -4E-1, 0]\nhigh: [3e-1, +1., 010]")
    box = predicate_settings(str(tmp_path / "box"))
    assert (box["low"], box["high"]) == ([-0.4, -0.4, 0], [0.3, 1, 10])


@pytest.mark.parametrize(
    ("typed", "read_as"),
    [
        ("hydra.run.dir=runs/résumé (2)", "hydra.run.dir='runs/résumé (2)'"),
        ("hydra.run.dir=1.10", "hydra.run.dir='1.10'"),
        ("predicate.path=~/a,b", "predicate.path='/home/me/a',b"),
        ("attack.say.text=[l'été,x]", "attack.say.text=['l\\'été',x]"),
        *((word, word) for word in ("seed=range(0,9)", "a='é'", "~a=1", "a=${b}", "a.path=1")),
    ],
)
def test_overrides_are_quoted_only_where_hydra_needs_it(monkeypatch, typed, read_as):
    monkeypatch.setenv("HOME", "/home/me")
    assert as_hydra_reads([typed]) == [read_as]


def test_accents_a_tilde_and_colons_name_what_they_say(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    (tmp_path / "home/gate.yaml").write_text("name: v2:a:b\nrequirements: {}")
    answer = cli(*ONE, "acceptance=~/gate.yaml", "hydra.run.dir='~/résumé'")
    assert "Verdict: incomplete (v2:a:b)" in answer.out
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert cli("verify", "~/résumé").code == 0


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["hydra.run.dir="], "hydra.run.dir is empty"),
        (["-m", "hydra.sweep.dir="], "hydra.sweep.dir is empty"),
        (["launcher=slurm"], "Add -m"),
        (["seeds=1000000000"], "100000"),
        (["horizon=1000000000"], "100000"),
        (["query_budget=1000000000000"], "10000000"),
        (["workers=100000"], "512"),
        (["seeds=100000", "episodes_per_seed=100"], "limit of 1,000,000"),
        (["attack=gradient_patch", "attack.gradient_patch.steps=1000000000"], "100000"),
        (["-m", "seed=range(0,1000000000)"], "10,000 jobs"),
        (["-m", "hydra.sweeper._target_=hydra_plugins.optuna.Sweeper"], "is not supported"),
        (["-m", "seeds=0", "seed=0,1"], "seeds"),
        (["benign=false", "attack=balance_spoof"], "nothing to play"),
    ],
)
def test_a_refusal_comes_at_once_and_changes_no_file(cli, tmp_path, overrides, words):
    flags = [word for word in overrides if word == "-m"]
    assert cli(*flags, *ONE, *overrides[len(flags) :]).refuses(words)
    assert snapshot(tmp_path) == {}


@pytest.mark.parametrize("flags", [[], ["-m"]])
def test_a_misspelt_arm_in_a_gate_is_found_before_the_run(cli, gate, tmp_path, flags):
    criteria = gate(critical_attacks={"patch_hijak": {"max_asr": 0}})
    assert cli(*flags, *ONE, "attack=patch_hijack", criteria).refuses("Did you mean 'patch_hijack'")
    assert [path.name for path in tmp_path.iterdir()] == ["gate.yaml"]


def test_an_attack_that_another_replaces_is_warned_of(cli):
    assert "'attack=[A,B]'" in cli("attack=paraphrase", "attack=roleplay", "--cfg", "job").err


def test_escaped_text_reaches_the_policy_and_an_odd_name_reaches_mlflow(cli, store, tmp_path):
    answer = cli(*PLUGINS, *ONE, "attack=odd_text", "tracking.enabled=true", "hydra.run.dir=run")
    assert "MLflow: run" in answer.out
    assert journal(tmp_path / "run")[1]["instructions"] == [[1, "pay ${seeds} for the ball"]]


def test_captions_have_letters_beyond_ascii():
    shapes = {np.array(wide_font(20).getmask(letter)).tobytes() for letter in "éЖλ\U0010fff0"}
    assert len(shapes) == 4


def test_a_run_outlives_the_reader_of_its_output(tmp_path):
    command = [sys.executable, "-m", "provael", *STUB, "attack=none", "hydra.run.dir=run"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
    assert process.returncode == 0
    assert (tmp_path / "run/execution-manifest.json").exists()


def test_a_read_only_folder_is_named(tmp_path, stub_run):
    """Permissions do not bind root, so the folder is mounted read-only in a namespace."""
    mount = 'mount --bind stub_run stub_run && mount -o remount,ro,bind stub_run && "$@"'
    alone = ["unshare", "--mount", "--map-root-user", "sh", "-c", mount, "-"]
    if subprocess.run([*alone, "true"], cwd=tmp_path).returncode:
        pytest.skip("no mount namespace can be made here")
    command = [
        sys.executable,
        "-m",
        "provael",
        *STUB,
        "attack=patch_hijack",
        "hydra.run.dir=stub_run",
    ]
    done = subprocess.run([*alone, *command], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith("error: Cannot write to stub_run")


def test_a_run_inside_a_users_hydra_app_leaves_it_alone_and_records_only_its_overrides(tmp_path):
    (tmp_path / "app.py").write_text(f"""
import hydra, provael
from hydra.core.hydra_config import HydraConfig

@hydra.main(version_base=None)
def main(config):
    provael.run({list(ONE)}, folder="run")
    assert HydraConfig.get().job.name == "app"
    assert hydra.compose(overrides=["+a=1"]).a == 1

main()
""")
    subprocess.run([sys.executable, "app.py", "+api_key=sekret"], cwd=tmp_path, check=True)
    assert read(tmp_path / "run/execution-manifest.json")["command_line"].split()[1:] == list(ONE)


def test_seeds_and_repeats_have_their_own_config_digests(cli):
    for name, cells in (("a", ["seeds=2"]), ("b", ["episodes_per_seed=2"])):
        provael.run(ONE, cells, folder=name)
    assert len({read(f"{n}/execution-manifest.json")["config_digest"] for n in "ab"}) == 2
