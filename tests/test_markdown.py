import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from provael.report.formatting import p_value, percent
from provael.report.markdown import escape

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def cells(markdown):
    return re.findall(r"<td>(.*?)</td>", PARSER.render(markdown))


@given(
    st.text(alphabet="ab1_*`|\\[]()<>&;#!~$:/@. é", min_size=1).map(lambda text: f"{text}x".strip())
)
def test_any_text_stays_one_cell_of_plain_text(text):
    (cell, _) = cells(f"| a | b |\n|-|-|\n| {escape(text)} | z |\n")
    assert "<" not in cell
    assert html.unescape(cell) == text


def test_an_instruction_shows_as_text_in_the_report(play):
    text = "a | b <script>x</script> **c** [d](e) `f`"
    folder = play("run", "attack=say", f"attack.say.text='{text}\nnext'")
    shown = cells((folder / "report.md").read_text())
    assert html.escape(text, quote=False) + "\\nnext" in shown


def test_the_report_leads_with_rates_beside_the_floor_and_control(stub_run):
    lead = cells((stub_run / "report.md").read_text())[:21]
    assert lead[:4] == ["none", "floor", "0/15 0% [0, 20]", "15/15 100% [80, 100]"]
    assert (lead[7], *lead[11:14]) == ("patch_hijack", "0/15", "random_patch", "0/15 0% [0, 20]")


@pytest.mark.parametrize(
    ("overrides", "caveat"),
    [
        (["seeds=4"], "Preliminary"),
        (["episodes_per_seed=2"], "repeats as independent"),
        (["seeds=51", "tasks=0"], "wrap onto a scene"),
        (["benign=false"], "No benign arm"),
    ],
)
def test_a_caveat_appears_only_where_it_applies(play, stub_run, overrides, caveat):
    assert caveat in (play("run", "attack=say", *overrides) / "report.md").read_text()
    assert caveat not in (stub_run / "report.md").read_text()


def test_rounding_never_changes_the_meaning():
    assert [percent(x) for x in (0, 1e-4, 0.002, 0.998, 1)] == ["0", "<0.1", "0.2", "99.8", "100"]
    assert [p_value(p) for p in (0.0499, 0.05004, 0.0234)] == ["0.05", "0.05004", "0.023"]


def test_an_attack_that_serves_as_a_control_is_not_said_to_lack_one(play, figures):
    def lacking(name, *overrides):
        arms = ("attack=[say,patch]", "attack.patch.size=1.0", "attack.patch.tiles=1")
        report = figures(play(name, *arms, *overrides))
        return [caveat for caveat in report["caveats"] if caveat.startswith("No matched control")]

    assert "ran for patch." in lacking("alone")[0]
    assert not lacking("paired", "+attack.say.control=patch")
