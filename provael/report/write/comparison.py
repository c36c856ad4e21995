"""`comparison.json`, `.md` and `.html`."""

import base64
from pathlib import Path

from provael.records import files
from provael.records.comparison import RunComparison
from provael.report.write.markdown import template
from provael.stats.significance import ALPHA

JSON, MARKDOWN, HTML, PLOT = (f"comparison.{kind}" for kind in ("json", "md", "html", "svg"))


def render(comparison: RunComparison) -> str:
    """Return the text of `comparison.md`."""
    return template("comparison.md.j2").render(c=comparison, alpha=ALPHA)


def write(comparison: RunComparison, folder: Path, appendix: str = "") -> None:
    """Write the files. `appendix` is more Markdown, for the end of that one."""
    from provael.report.write.plots import as_svg
    from provael.report.write.plots.changes import changes

    svg = as_svg(lambda: changes(comparison)) or ""
    plot = base64.b64encode(svg.encode()).decode()
    folder.mkdir(parents=True, exist_ok=True)
    files.write_text(folder / PLOT, svg)
    files.write_text(folder / MARKDOWN, render(comparison) + appendix)
    page = template("comparison.html.j2").render(c=comparison, alpha=ALPHA, plot=plot)
    files.write_text(folder / HTML, page)
    files.write_text(folder / JSON, files.to_json(comparison.model_dump(mode="json")))


def remove(folder: Path) -> None:
    """Delete an earlier comparison, so that its verdict is not taken for that of what follows."""
    for name in (JSON, MARKDOWN, HTML, PLOT):
        (folder / name).unlink(missing_ok=True)
