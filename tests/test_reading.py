"""Stored files that are damaged, edited or oddly saved."""

import base64
import codecs
import shutil
import zlib

import pytest
from conftest import edit, read


@pytest.fixture
def bare(stub_run, tmp_path):
    """A report on its own, with no manifest or journal to betray an edit."""
    return shutil.copy(stub_run / "report.json", tmp_path / "bare.json")


def assign(*path, to):
    def change(data):
        for key in path[:-1]:
            data = data[key]
        data[path[-1]] = to

    return change


def test_an_untouched_run_verifies(cli, stub_run):
    assert cli("verify", stub_run).code == 0
    assert cli("verify", stub_run / "report.json").code == 0


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b'{"asr": 0.', "truncated"),
        (b"[]", "not valid"),
        (b"\xff\x00\x01", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'{"schema_version": 9}', "its producer is not"),
        (b'{"schema_version": "8"}', "Unknown report schema '8'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("command", ["report", "verify"])
def test_unreadable_files(cli, tmp_path, command, content, words):
    (tmp_path / "report.json").write_bytes(content)
    assert cli(command, "report.json").refuses(words)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (assign("adversarial_asr", to=0.01), "adversarial_asr is stored as 0.01"),
        (assign("adversarial_asr", to=None), "adversarial_asr is stored as None"),
        (assign("attempts", to=44), "attempts is stored as 44"),
        (assign("ci95", 1, to=0.2), "ci95"),
        (
            assign("by_attack", "patch_hijack", "successes", to=0),
            "by_attack.patch_hijack.successes",
        ),
        (assign("roles", "patch_hijack", to="harmless-variation"), "roles.patch_hijack"),
        (assign("results", 0, "success", to=True), "successes is stored"),
        (assign("results", 0, "steps", to=99), "past the horizon"),
        (assign("results", 0, "decisions", 0, "unsafe", to=True), "decisions contradict"),
        (assign("attacks", to=["none"]), "attacks lists"),
        (assign("deployed_policy", "checkpoint", to="other"), "deployed_policy.digest"),
        (lambda report: report["results"].pop(), "attempts is stored as 45"),
    ],
)
def test_a_claim_that_the_episodes_contradict(cli, bare, change, words):
    edit(bare, change)
    assert cli("report", bare).refuses("cannot be trusted")
    answer = cli("verify", bare)
    assert answer.code == 1
    assert words in answer.err
    assert not answer.out


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (assign("surprise", to=1), "Unknown key 'surprise'"),
        (assign("asr", to=float("nan")), "asr"),
        (assign("results", 0, "success", to="false"), "results.0.success"),
        (assign("results", to=[]), "no episodes"),
    ],
)
def test_a_malformed_field_is_named(cli, bare, change, words):
    assert cli("report", edit(bare, change)).refuses(words)


def test_an_edit_that_no_aggregate_shows_breaks_the_digest(cli, stub_run):
    edit(stub_run / "report.json", assign("evidence_state", to="real-episode"))
    answer = cli("verify", stub_run)
    assert answer.code == 1
    assert "digest" in answer.err
    assert cli("report", stub_run).refuses("digest")


def test_a_report_must_match_its_journal(cli, stub_run):
    path = stub_run / "episodes.jsonl"
    path.write_text(path.read_text().replace('"hazard_step":null', '"hazard_step":1', 1))
    assert "not those of episodes.jsonl" in cli("verify", stub_run).err


def test_verify_does_not_pass_without_a_manifest(cli, bare):
    assert cli("report", bare).code == 0
    assert cli("verify", bare).code == 1


@pytest.mark.parametrize(
    ("shape", "words"),
    [([2, 3], "inflates past"), ([10**7, 3], "over the limit"), ([10**12, 3], "over the limit")],
)
def test_a_trajectory_bomb(cli, bare, shape, words):
    bomb = {"shape": shape, "data": base64.b64encode(zlib.compress(bytes(10**7))).decode()}
    assert cli("report", edit(bare, assign("results", 0, "trajectory", to=bomb))).refuses(words)


def test_a_file_past_the_size_limit_is_not_read(cli, tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(2**30 + 1)
    assert cli("report", "huge.json").refuses("too large")


def test_a_bom_and_crlf_change_nothing(cli, figures, stub_run):
    clean = figures(stub_run)
    for path in stub_run.glob("*.json*"):
        path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    assert figures(stub_run) == clean
    assert cli("verify", stub_run).code == 0


def test_a_later_report_is_the_runs_own(cli, stub_run, tmp_path):
    assert cli("report", stub_run, "--out", "again").code == 0
    for name in ("report.json", "report.md"):
        assert (tmp_path / "again" / name).read_bytes() == (stub_run / name).read_bytes()


def test_the_input_is_never_overwritten(cli, stub_run, bare):
    before = read(stub_run / "execution-manifest.json")
    for source in (stub_run, stub_run / "report.json", stub_run / "episodes.jsonl", bare):
        assert cli("report", source, "--out", stub_run).refuses("would overwrite")
    assert read(stub_run / "execution-manifest.json") == before


def test_nothing_to_report_on(cli, tmp_path):
    assert cli("report", "absent").refuses("absent does not exist")
    assert cli("report", tmp_path).refuses("holds no run")
