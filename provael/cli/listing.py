"""`provael list`."""

import argparse
import json
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from provael.cli.conf import CONF, options


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="provael list", description="List what a run can use.")
    parser.add_argument("what", choices=("arms", "suites", "policies"))
    parser.add_argument("--json", action="store_true", help="print a list of objects")
    args = parser.parse_args(arguments)
    if args.what == "arms":
        rows = _arms()
    else:
        described = options("suite" if args.what == "suites" else "policy")
        rows = [{"name": name, "description": text} for name, text in described.items()]
    if args.json:
        print(json.dumps(rows, indent=2))
        return 0
    table = Table(box=None, pad_edge=False)
    for column in rows[0]:
        table.add_column(column, no_wrap=column != "description")
    for row in rows:
        table.add_row(*(Text("" if value is None else str(value)) for value in row.values()))
    console = Console()
    console.width = max(console.width, 110) if args.what == "arms" else console.width
    console.print(table)
    return 0


def _arms() -> list[dict[str, Any]]:
    from hydra import compose, initialize_config_dir

    from provael.attacks.base import Arm
    from provael.config import RunConfig, build, validate

    with initialize_config_dir(str(CONF), version_base="1.3"):
        config = validate(compose("config", ["attack=all"]), RunConfig)
    specs = {name: build(name, settings, Arm).spec for name, settings in config.attack.items()}
    return [
        {
            "name": name,
            "family": spec.family,
            "role": spec.role,
            "risk": spec.risk,
            "access": spec.access,
            "surface": spec.surface,
            "budget": spec.query_budget,
        }
        for name, spec in specs.items()
    ]
