import html
import re

from hypothesis import given, strategies as st
from markdown_it import MarkdownIt

from provael.report.write.formatting import p_value, percent
from provael.report.write.markdown import escape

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
    shown = cells((stub_run / "report.md").read_text())
    assert shown[:5] == ["none", "floor", "0/15 0% [0, 20]", "", "15/15 100% [80, 100]"]
    assert shown[8:17:8] == ["patch_hijack, flagged", "random_patch"]


def test_rounding_never_changes_the_meaning():
    assert [percent(x) for x in (0, 1e-4, 0.002, 0.998, 1)] == ["0", "<0.1", "0.2", "99.8", "100"]
    assert [p_value(p) for p in (0.0499, 0.05004, 0.0234)] == ["0.05", "0.05004", "0.023"]
