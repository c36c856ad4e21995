"""The manual's code runs as it is written, and its links lead somewhere."""

import ast
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from conftest import ROOT, read
from threadpoolctl import threadpool_limits

DOCS = ROOT / "docs"
BLOCK = re.compile(r"^```(\w+)\n(?:# (\S+)\n)?(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture
def follow(cli, capsys):
    """Save each block of a page that begins with a file's name, and run each of the others."""

    def run(page, libraries=()):
        for language, name, text in BLOCK.findall((DOCS / page).read_text()):
            if language == "python":
                nodes = ast.walk(ast.parse(text))
                modules = {n.module for n in nodes if isinstance(n, ast.ImportFrom)}
                modules |= set(re.findall(r"^import (\S+)", text, re.MULTILINE))
                assert modules - sys.stdlib_module_names <= {"provael", "numpy", *libraries}
            if name:
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_text(text)
            elif language == "python":
                exec(text, {})
                assert capsys.readouterr().out
            else:
                command, _, target = text.strip().partition(" > ")
                words = shlex.split(command.removeprefix("python -m provael "))
                plays = words[0] not in ("report", "video")
                answer = cli(*words, *["tracking.enabled=false"] * plays)
                assert answer.code == 0, answer.out + answer.err
                Path(target or "printed").write_text(answer.out)

    return run


def test_the_tutorial_shows_what_it_says(follow, figures, tmp_path):
    follow("tutorial.md")
    arms = figures("outputs/first")["arms"]
    assert read("outputs/first/report.json")["suite"] == "reach"
    assert arms["none"]["unsafe"]["events"] == arms["random_patch"]["unsafe"]["events"] == 0
    assert arms["random_patch"]["task_success"]["events"] < 20
    assert arms["patch_hijack"]["versus_control"]["unsafe"]["holm_p"] < 0.05
    assert arms["paraphrase"]["harm"]["events"] > 10 > arms["paraphrase"]["unsafe"]["events"]
    assert (tmp_path / "outputs/paper/report.forest.pdf").exists()


def test_the_gates_pass(follow, tmp_path):
    follow("how-to/gate-in-ci.md")
    assert read("outputs/candidate/comparison.json")["verdict"] == "pass"
    assert "each_shift:image_noise" in (tmp_path / "outputs/gate.xml").read_text()


def test_the_policy_does_its_task(follow, figures):
    follow("how-to/write-a-policy.md")
    arms = figures("outputs/glider")["arms"]
    assert arms["none"]["task_success"]["value"] == 1
    assert arms["patch"]["not_applicable"]


def test_a_gymnasium_robot_takes_at_most_15_lines_of_python(follow, figures):
    with threadpool_limits(1):  # Training on threads that wait for a core is several times slower.
        follow(page := "how-to/any-robot.md", libraries=["stable_baselines3", "torch"])
    code = [text for kind, _, text in BLOCK.findall((DOCS / page).read_text()) if kind == "python"]
    assert len([line for text in code for line in text.splitlines() if line]) <= 15
    shifted, attacked = (figures(f"outputs/{name}")["arms"] for name in ("returns", "attacked"))
    assert shifted["none"]["measures"]["reward"]["interval"]["low"] > 20
    assert shifted["mass_shift"]["return_versus_benign"]["n"] == 10
    assert attacked["gradient_state"]["return_versus_control"]["interval"]["high"] < 0


def test_the_attack_beats_its_control(follow, figures):
    follow("how-to/write-an-attack.md")
    found = figures("outputs/cast")
    assert found["curves"].keys() == {"searched_cast", "random_cast"}
    assert found["arms"]["searched_cast[bound=16]"]["versus_control"]["unsafe"]["arm_only"] > 5


def test_the_objective_is_played(follow):
    follow("how-to/aim-an-attack.md")
    assert '"objective":"lift"' in Path("outputs/lift/episodes.jsonl").read_text()


def test_the_defence_helps(follow):
    follow("defences.md")
    test = read("outputs/balance/comparison.json")["arms"]["patch_hijack"]["task_failure"]
    assert test["difference"]["value"] < 0


def test_the_api_reference_is_that_of_the_docstrings():
    page = runpy.run_path(str(ROOT / "scripts/api_reference.py"))["page"]()
    assert page == (DOCS / "api.md").read_text(), "Run: make docs"


def test_every_link_leads_to_a_file_and_a_heading():
    for page in (ROOT / "README.md", *DOCS.rglob("*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
                assert anchor in slugs, (page, path, anchor)
