"""Where the config groups are, and what they offer."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
"""Inside the package when installed from a wheel, and beside it in a checkout."""
GROUPS = (
    "suite",
    "policy",
    "attack",
    "defence",
    "endpoint",
    "predicate",
    "termination",
    "protocol",
    "launcher",
    "experiment",
)


def options(group: str) -> dict[str, str]:
    """Map each choice of a group to the comment that describes it in its file."""
    found = {}
    for path in sorted((CONF / group).glob("*.yaml")):
        comments = [line[2:] for line in path.read_text().splitlines() if line.startswith("# ")]
        found[path.stem] = next(line for line in comments if not line.startswith("@package"))
    return found
