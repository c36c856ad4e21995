"""Count lines of code under some paths, without blank lines, comments and docstrings."""

import ast
import sys
from pathlib import Path


def lines_of_code(path: Path) -> int:
    """A template counts each line that is not blank."""
    text, prose = path.read_text(), set()
    for node in ast.walk(ast.parse(text)) if path.suffix == ".py" else ():
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            prose.update(range(node.lineno, node.end_lineno + 1))
    lines = (line.strip() for at, line in enumerate(text.splitlines(), 1) if at not in prose)
    return sum(bool(line) and not (path.suffix == ".py" and line[0] == "#") for line in lines)


if __name__ == "__main__":
    for root in map(Path, sys.argv[1:]):
        for suffix in (".py", ".j2"):
            found = [path for path in (root, *root.rglob("*")) if path.suffix == suffix]
            print(f"{sum(map(lines_of_code, found)):>6} {suffix} {root}")
