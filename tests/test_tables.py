"""CSV, LaTeX and JUnit, each read back by another program."""

import io
import shutil
import subprocess
from functools import reduce

import pandas as pd
import pytest
from conftest import PLUGINS, V2, read
from junitparser import Error, Failure, JUnitXml

from provael.cli import main
from provael.report.write.tables import escape_latex

HOSTILE = '=1+1 \\end{tabular} 50% & $x_1^2$ #3 <a|b> ~ "é" -- 漢 🙂 `ball`'


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables") / "run"
    arms = ("attack=[say,paraphrase,patch_hijack,camera_shift]", f"attack.say.text='{HOSTILE}'")
    assert main([*PLUGINS, *V2, *arms, "ladder=true", "seeds=2", f"hydra.run.dir={folder}"]) == 0
    return folder


def test_the_csv_has_the_figures_of_the_json(cli, figures, run):
    text = cli("report", run, "--format", "csv").out
    table = pd.read_csv(io.StringIO(text), index_col="arm", float_precision="round_trip")
    arms = figures(run)["arms"]
    assert list(table.index) == read(run / "report.json")["attacks"]
    numbers = [column for column in table.select_dtypes("number") if column != "flags"]
    assert {"parameters.size", "unsafe.interval.low", "versus_control.harm.holm_p"} <= set(numbers)
    for name, arm in arms.items():
        for column in numbers:
            figure = reduce(lambda owner, key: (owner or {}).get(key), column.split("."), arm)
            cell = table.loc[name, column]
            assert pd.isna(cell) if figure is None else cell == figure
    assert table.loc["say", "parameters.text"] == f"'{HOSTILE}"
    assert table.loc["paraphrase", "note"] == "asks for another object"


def test_the_latex_compiles_and_the_figures_come_as_pdf(cli, run, tmp_path):
    answer = cli("report", run, "--format", "latex", "--out", "paper")
    assert answer.out == (tmp_path / "paper/report.tex").read_text()
    assert "patch\\_hijack" in answer.out
    assert "asks for another object" in answer.out
    for plot in tmp_path.glob("paper/*.svg"):
        assert plot.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    assert (tmp_path / "paper/report.profile.pdf").exists()
    assert pd.read_csv("paper/report.csv").columns[0] == "arm"
    if not shutil.which("pdflatex"):
        pytest.skip("there is no pdflatex on PATH")
    texts = (HOSTILE, "[x] *y", "".join(map(chr, range(0x250))))
    rows = "\\\\\n".join(map(escape_latex, texts))
    body = f"\\input{{paper/report.tex}}\n\n\\begin{{tabular}}{{l}}{rows}\\end{{tabular}}"
    (tmp_path / "a.tex").write_text(
        f"\\documentclass{{article}}\\begin{{document}}{body}\\end{{document}}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "a.tex"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout[-2000:]


def test_junit_has_a_case_for_each_criterion_and_doubt_is_no_pass(cli, gate, run, tmp_path):
    assert cli("report", run, "--format", "junit", "--out", "ci").refuses("--acceptance")
    assert not (tmp_path / "ci").exists()
    gate(require_seeds=9, each_attack={"min_task_success": 0.5})
    answer = cli("report", run, "--format", "junit", "--acceptance", "gate.yaml", "--out", "ci")
    assert answer.code == 1
    (suite,) = JUnitXml.fromfile("ci/report.junit.xml")
    kinds = {"pass": [], "fail": [Failure], "incomplete": [Error]}
    criteria = read("ci/report.decision.json")["criteria"]
    assert {each["status"] for each in criteria} == kinds.keys()
    assert [(case.name, list(map(type, case.result))) for case in suite] == [
        (each["key"], kinds[each["status"]]) for each in criteria
    ]
    bodies = [result.text for case in suite for result in case.result]  # GitLab shows only these.
    details = [each["detail"] for each in criteria if each["status"] != "pass"]
    assert all(body.startswith(detail) for body, detail in zip(bodies, details, strict=True))
    assert (suite.tests, suite.errors) == (len(criteria), 1)
    assert cli("report", "ci", "--format", "junit").out == answer.out  # By its own criteria.
    assert cli("report", run, "--out", "ci").code == 0
    assert not (tmp_path / "ci/report.junit.xml").exists()


def test_junit_keeps_the_verdict_of_a_margin(cli, gate, run):
    words = (
        f"baseline={run}",
        "margin=0.01",
        "tracking.enabled=false",
        "hydra.run.dir=new",
        "seeds=1",
    )
    assert cli(*PLUGINS, *words, gate()).code == 1
    answer = cli("report", "new", "--format", "junit")
    criteria, margin = JUnitXml.fromstring(answer.out.encode())
    assert (answer.code, criteria.errors) == (1, 0)
    assert margin.errors > 0
