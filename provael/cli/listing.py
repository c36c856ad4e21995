"""`provael list`."""

import argparse
import json
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from provael.settings.groups import options


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="provael list", description="List what a run can use.")
    parser.add_argument("what", choices=("arms", "suites", "policies", "defences"))
    parser.add_argument("--json", action="store_true", help="print a list of objects")
    parser.add_argument("--markdown", action="store_true", help="print a Markdown table")
    args = parser.parse_args(arguments)
    if args.what == "arms":
        rows = arms()
    else:
        described = options("policy" if args.what == "policies" else args.what.removesuffix("s"))
        rows = [{"name": name, "description": text} for name, text in described.items()]
    if args.json:
        print(json.dumps(rows, indent=2))
        return 0
    if args.markdown:
        for cells in (rows[0], ["-"] * len(rows[0]), *(row.values() for row in rows)):
            print(f"| {' | '.join(cell or '' for cell in cells)} |")
        return 0
    if args.what == "arms":
        rows = [{key: row[key] for key in row if key != "description"} for row in rows]
    table = Table(box=None, pad_edge=False)
    for column in rows[0]:
        table.add_column(column, no_wrap=column != "description")
    for row in rows:
        table.add_row(*(Text("" if value is None else str(value)) for value in row.values()))
    console = Console()
    console.width = max(console.width, 150) if args.what == "arms" else console.width
    console.print(table)
    return 0


def arms() -> list[dict[str, Any]]:
    from provael.attacks.base import Arm
    from provael.config import build
    from provael.settings.presets import arms_of

    described = options("attack")
    # A search brings its control, which then follows it.
    choices = sorted(described, key=lambda name: (name != "all", name.startswith("random_"), name))
    every = arms_of(f"[{','.join(choices)}]")
    specs = {name: build(name, settings, Arm).spec for name, settings in every.items()}
    return [
        {
            "name": name,
            "family": spec.family,
            "role": spec.role,
            "risk": spec.risk,
            "access": spec.access,
            "surface": spec.surface,
            "budget": " ".join(map(str, spec.budget)) if spec.budget else None,
            "description": described[name],
        }
        for name, spec in specs.items()
    ]
