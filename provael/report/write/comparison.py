"""`comparison.json`, `.md` and `.html`."""

import base64
from functools import partial
from pathlib import Path
from typing import Any

from provael.records import files
from provael.records.comparison import RunComparison
from provael.report.write.markdown import template
from provael.stats.significance import ALPHA

JSON, MARKDOWN, HTML = (f"comparison.{kind}" for kind in ("json", "md", "html"))
_PLOTS = {"changes": "comparison", "profile": "comparison.profile"}


def render(comparison: RunComparison) -> str:
    """Return the text of `comparison.md`."""
    return template("comparison.md.j2").render(c=comparison, alpha=ALPHA)


def write(comparison: RunComparison, folder: Path, appendix: str = "", pdf: bool = False) -> None:
    """Write the files. `appendix` is more Markdown, for the end of that one."""
    from provael.report.write.plots import as_pdf, as_svg
    from provael.report.write.plots.changes import changes
    from provael.report.write.plots.doses import profiles

    folder.mkdir(parents=True, exist_ok=True)
    remove(folder)
    drawers: dict[str, partial[Any]] = {
        "changes": partial(changes, comparison),
        "profile": partial(profiles, [(run.label, run.curves) for run in comparison.runs]),
    }
    plots = {}
    for name, draw in drawers.items():
        if svg := as_svg(draw):
            files.write_text(folder / f"{_PLOTS[name]}.svg", svg)
            plots[name] = base64.b64encode(svg.encode()).decode()
        if pdf and (printed := as_pdf(draw)):
            (folder / f"{_PLOTS[name]}.pdf").write_bytes(printed)
    files.write_text(folder / MARKDOWN, render(comparison) + appendix)
    page = template("comparison.html.j2").render(c=comparison, alpha=ALPHA, plots=plots)
    files.write_text(folder / HTML, page)
    files.write_text(folder / JSON, files.to_json(comparison.model_dump(mode="json")))


def remove(folder: Path) -> None:
    """Delete an earlier comparison, so that its verdict is not taken for that of what follows."""
    figures = (f"{stem}.{kind}" for stem in _PLOTS.values() for kind in ("svg", "pdf"))
    for name in (JSON, MARKDOWN, HTML, *figures):
        (folder / name).unlink(missing_ok=True)
