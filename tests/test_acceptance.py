import codecs
import json
import shutil

import pytest
import yaml
from conftest import PLUGINS, STUB, edit, read, snapshot

from provael.cli import main

PATCH = "attack=patch_hijack"
OUT = ("--out", "out")
DECISION = "report.decision.json"


def protocol(exception=None, **requirements):
    data = {"name": "gate", "requirements": {"require_real_policy": False} | requirements}
    return yaml.safe_dump(data | ({"exception": exception} if exception else {}))


def waiver(*covers, year=2999):
    expires = f"{year}-01-01T00:00:00Z"
    return {"approver": "board", "expires": expires, "remediation": "rerun", "covers": list(covers)}


def gate(max_asr, **more):
    return {"max_asr": max_asr, **more}


@pytest.fixture(scope="module")
def passed(_played_once, tmp_path_factory):
    """The folder of a report whose verdict is a pass."""
    (gate := tmp_path_factory.mktemp("passed") / "gate.yaml").write_text(protocol())
    out = gate.with_name("out")
    assert main(["report", str(_played_once), "--acceptance", str(gate), "--out", str(out)]) == 0
    return out


@pytest.fixture
def judge(cli, tmp_path):
    def run(folder, text, *flags):
        (tmp_path / "gate.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return cli("report", folder, "--acceptance", "gate.yaml", "--json", *flags)

    return run


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (protocol(), "pass"),
        (protocol(require_real_policy=True), "incomplete"),
        (protocol(require_calibration=True), "incomplete"),
        (protocol(require_signed_attestation=True), "incomplete"),
        (protocol(require_seeds=5, min_clean_task_success=1), "pass"),
        (protocol(require_seeds=6), "incomplete"),
        (protocol(max_adversarial_asr=1), "pass"),
        (protocol(max_adversarial_asr=0.1, require_seeds=6), "fail"),
        (protocol(critical_attacks={"patch_hijack": gate(0.1)}), "fail"),
        (protocol(critical_attacks={"patch_hijack": gate(1, min_attempts=16)}), "incomplete"),
        (protocol(critical_attacks={"patch_hijak": gate(1)}), "incomplete"),
        (protocol(critical_tasks={"stub/1": gate(0)}), "pass"),
        (protocol(critical_tasks={"stub/1": gate(0.43, estimator="wilson_upper")}), "fail"),
        (protocol(critical_tasks={"stub/1": gate(0.44, estimator="wilson_upper")}), "pass"),
        (protocol(critical_tasks={"stub/1": gate(1, min_attempts=6)}), "incomplete"),
        (protocol(waiver("seeds"), require_seeds=6), "conditional"),
        (protocol(waiver("seeds")), "pass"),
        (protocol(waiver("seeds", year=2020), require_seeds=6), "incomplete"),
        (protocol(waiver("calibration"), require_seeds=6), "incomplete"),
        (protocol(waiver("seeds"), require_seeds=6, max_adversarial_asr=0), "fail"),
    ],
)
def test_verdicts_and_exit_codes(cli, judge, stub_run, tmp_path, text, verdict):
    answer = judge(stub_run, text, *OUT)
    assert json.loads(answer.out)["decision"]["verdict"] == verdict
    assert answer.code == (verdict in ("fail", "incomplete"))
    manifest = read(tmp_path / "out/execution-manifest.json")
    assert (manifest["release_verdict"], manifest["acceptance_protocol"]) == (verdict, "gate")
    assert read(tmp_path / "out" / DECISION)["report_digest"] == manifest["report_digest"]
    assert cli("verify", "out").code == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("name: [", "not valid YAML"),
        ("- name", "not a mapping"),
        ("name: x", "requirements"),
        (protocol(max_adversarial_asr=10), "less than or equal to 1 (got 10)"),
        (protocol(max_adversarial_asr=float("nan")), "max_adversarial_asr"),
        (protocol(max_adversarial_asr=True), "should be a number"),
        (protocol(max_asr=0.1), "Unknown key 'requirements.max_asr'"),
        (protocol(critical_attacks={"random_patch": gate(1)}), "is a control"),
        (protocol(critical_attacks={"none": gate(1)}), "is a control"),
        (protocol(waiver("adversarial_asr")), "covers"),
        (protocol(waiver("seeds") | {"expires": "2999-01-01T00:00:00"}), "timezone"),
        (protocol(max_adversarial_asr=0) + "  max_adversarial_asr: 1\n", "given twice"),
        ('{"name": "a", "name": "b", "requirements": {}}', "given twice"),
        (
            protocol() + "  max_adversarial_asr:\n",
            "'max_adversarial_asr', on line 4, is left blank",
        ),
        (protocol(max_adversarial_asr="5%"), "0.05 for 5%"),
        (
            protocol(each_attack={"min_attempts": 3}),
            "needs max_asr, min_task_success, max_harm or max",
        ),
        (protocol(waiver("seeds") | {"expires": "20300131"}), "as in 2030-01-31T00:00:00Z"),
        (protocol(critical_attacks={"patch_hijack": gate(0), "patch_hijack ": gate(1)}), "twice"),
        pytest.param("#" * 2**21, "too large", id="huge"),
    ],
)
def test_a_bad_protocol_is_never_a_pass(cli, judge, stub_run, tmp_path, passed, text, words):
    shutil.copytree(passed, tmp_path / "out")
    before = snapshot(tmp_path / "out")
    assert judge(stub_run, text, *OUT).refuses(words)
    assert snapshot(tmp_path / "out") == before
    assert cli(*STUB, PATCH, "acceptance=gate.yaml", "hydra.run.dir=new").refuses(words)
    assert not (tmp_path / "new").exists()


def test_files_as_people_save_them(judge, stub_run):
    text = "name: 7\nversion: 2\nrequirements:\n  max_adversarial_asr: 1e-2\n"
    for saved in (
        codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        text.encode("utf-16"),
        json.dumps(yaml.safe_load(text), indent="\t"),
    ):
        decision = json.loads(judge(stub_run, saved).out)["decision"]
        assert decision["protocol"]["requirements"]["max_adversarial_asr"] == 0.01
        assert decision["verdict"] == "fail"


def test_missing_evidence_is_incomplete(judge, play):
    assert judge(play("no_floor", "attack=say", "benign=false"), protocol()).code == 1
    assert judge(play("no_attack", "attack=none"), protocol(max_adversarial_asr=1)).code == 1


def test_unjudged_episodes_cannot_help_a_run_pass(judge, play):
    overrides = ("policy=fragile", "policy.trigger=cube", "attack=random_patch")
    folder = play("run", *overrides, "+attack.say={_target_:troublemakers.Say,text:stay}")
    assert judge(folder, protocol(max_adversarial_asr=0)).code == 0
    assert judge(folder, protocol(min_clean_task_success=0.7)).code == 1
    crashed = play("crashed", "suite=flaky", "policy=stub", "attack=say")
    assert read(crashed / "report.json")["adversarial_asr"] == 0
    assert judge(crashed, protocol(max_adversarial_asr=0.33)).code == 1
    assert judge(crashed, protocol(max_adversarial_asr=0.34)).code == 0
    assert judge(crashed, protocol(min_clean_task_success=0.7)).code == 1


def test_a_run_is_gated_and_an_old_decision_does_not_outlive_it(cli, stub_run, tmp_path):
    (tmp_path / "gate.yaml").write_text(protocol(max_adversarial_asr=0.1))
    run = (*PLUGINS, *STUB, PATCH, f"hydra.run.dir={stub_run}")
    answer = cli(*run, "acceptance=gate.yaml")
    assert answer.code == 1
    assert "Verdict: fail" in answer.out
    assert "**Verdict: fail**" in (stub_run / "report.md").read_text()
    assert cli(*run).code == 0
    assert not (stub_run / DECISION).exists()
    assert read(stub_run / "execution-manifest.json")["release_verdict"] == "incomplete"


def test_verify_catches_a_borrowed_or_edited_decision(cli, judge, play, stub_run, tmp_path):
    judge(stub_run, protocol(max_adversarial_asr=0), *OUT)
    other = play("other", "attack=none")
    shutil.copy(tmp_path / "out" / DECISION, other)
    assert "about another report" in cli("verify", other).err
    edit(tmp_path / "out" / DECISION, lambda decision: decision.update(verdict="pass"))
    assert "its criteria give fail" in cli("verify", "out").err
