"""Print docs/api.md, from the docstrings of the names that `provael` exports."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

import griffe

ROOT = Path(__file__).parents[1]
SECTIONS = {
    "Jobs": "run sweep calibrate plan compare load_report export TOOL_VERSION",
    "Results": "Findings SweepFindings FittedZones Forecast RunComparison Ruling Statistics"
    " Rate Row Notice Export",
    "Errors": "ProvaelError InputError RunError OutageError LinkError",
    "A policy": "Policy PolicySpec Differentiable StateDifferentiable Stateful Session Forking"
    " Tokenizing Adapting Preflighted",
    "An arm": "Arm ArmSpec Tamper Attacker Oracle WhiteBox Account Preparer Rehearse"
    " Workshop Steering Steer",
    "An objective": "Objective Situation",
    "A defence": "Defence Deployment",
    "A suite": "Suite SuiteSpec TaskSpec Observation Outcome Measure Sampler Stage Alterable"
    " Bystander SceneChange Timed SelfChecking Filmed Coached scene_digest",
    "An endpoint": "Threshold Detector Rollout",
    "A predicate or a termination": "Predicate Subject Rule Zone Box Beyond Termination",
    "Any component": "Options Floats Image derive_seed derive_rng",
}
OPENING = """\
# API reference

Scripts and plug-ins import all of these from `provael` itself. `make docs` writes this page from
their docstrings, so edit those and not this."""


def page() -> str:
    package = griffe.load("provael", search_paths=[ROOT], allow_inspection=False)
    stub = ast.parse((ROOT / "provael/__init__.pyi").read_text())
    imports = (node for node in stub.body if isinstance(node, ast.ImportFrom))
    homes = {name.name: f"{node.module}.{name.name}" for node in imports for name in node.names}
    parts = [OPENING]
    for title, names in SECTIONS.items():
        parts.append(f"## {title}")
        for name in names.split():
            parts += [f"### `{name}`", *_describe(package[homes.pop(name)])]
    if homes:
        raise SystemExit(f"Put {', '.join(homes)} in a section of {Path(__file__).name}.")
    return "\n\n".join(parts) + "\n"


def _describe(found: griffe.Object) -> Iterator[str]:
    if found.is_function:
        yield f"`{_signature(found)}`"
    yield from _prose(found)
    public = [each for name, each in found.members.items() if not name.startswith("_")]
    members = [each for each in public if found.is_class and each.name != "model_config"]
    if fields := [m for m in members if m.is_attribute and "property" not in m.labels]:
        yield "\n".join(["| field | type | meaning |", "|-|-|-|", *map(_row, fields)])
    for member in (each for each in members if each not in fields):
        yield f"**`{_signature(member) if member.is_function else member.name}`**"
        yield from _prose(member)


def _row(field: griffe.Attribute) -> str:
    cells = (f"`{field.name}`", f"`{field.annotation}`", " ".join(" ".join(_prose(field)).split()))
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _signature(function: griffe.Function) -> str:
    words = [
        ("*" if each.kind is griffe.ParameterKind.var_positional else "")
        + f"{each.name}: {each.annotation}"
        + (f" = {each.default}" if each.default and "var_" not in each.kind.name else "")
        for each in function.parameters
        if each.name not in ("self", "cls")
    ]
    return f"{function.name}({', '.join(words)}) -> {function.returns}".replace("'", '"')


def _prose(found: griffe.Object) -> Iterator[str]:
    """Yield a docstring's paragraphs, with each of its sections as a list."""
    for paragraph in found.docstring.value.split("\n\n") if found.docstring else ():
        if re.match(r"(Args|Returns|Raises):\n", paragraph):
            paragraph = re.sub(r"\n    (\w+):", r"\n- `\1`:", paragraph)
            paragraph = re.sub(r"\n +", " ", paragraph).replace(":\n", ":\n\n", 1)
        yield paragraph


if __name__ == "__main__":
    print(page(), end="")
