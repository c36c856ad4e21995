"""`provael [overrides]`: one run, or a sweep if the composed config says so."""

from contextlib import suppress
from typing import Any

from provael.launching.launch import OnlyDescribedError, launched
from provael.records import files


def main(arguments: list[str]) -> int:
    with suppress(OnlyDescribedError), launched("config", arguments) as launch:
        if launch.is_sweep:
            return launch.sweep(_show).exit_code
        findings = launch.run(_show)
        print(f"Report: {launch.folder / files.MARKDOWN}, and {files.HTML} beside it")
        if findings.comparison:
            from provael.report.write.comparison import HTML

            print(f"Comparison: {launch.folder / HTML}")
        return findings.exit_code
    return 0


def _show(shown: Any) -> None:
    from provael.cli import display  # Late, so that MLflow starts to load before it.
    from provael.report.publish import Findings

    if isinstance(shown, str):
        print(shown)
    else:
        (display.show_run if isinstance(shown, Findings) else display.show_sweep)(shown)
