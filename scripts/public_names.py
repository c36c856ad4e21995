"""Print every public name of the package, with its parameters, for `tests/released`."""

import ast
import inspect
import pkgutil
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import provael


def defined_in(body: list[ast.stmt], constants: bool) -> Iterator[ast.stmt | ast.Name]:
    """Yield the functions and classes of a body, and its constants if asked."""
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node
        elif constants and isinstance(node, ast.Assign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                names = (each for each in ast.walk(target) if isinstance(each, ast.Name))
                yield from (name for name in names if isinstance(name.ctx, ast.Store))


def parameters(found: object) -> str:
    """Write a signature without its types. `=` marks a parameter that has a default."""
    try:
        signature = inspect.signature(found)
    except (TypeError, ValueError):
        return ""
    words = []
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and not any(w[0] == "*" for w in words):
            words.append("*")
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        words.append(f"{stars}{name}{'' if parameter.default is parameter.empty else '='}")
    return "" if words == ["*args", "**kwargs"] else f"({', '.join(words)})"


def names_of(module: str) -> Iterator[str]:
    source = Path(import_module(module).__file__).read_text()
    for node in defined_in(ast.parse(source).body, constants=True):
        if isinstance(node, ast.Name):
            yield from [] if node.id.startswith("_") else [f"{module}:{node.id}"]
            continue
        members = defined_in(node.body, constants=False) if isinstance(node, ast.ClassDef) else ()
        for path in (node.name, *(f"{node.name}.{member.name}" for member in members)):
            if not any(part.startswith("_") for part in path.split(".")):
                yield f"{module}:{path}{parameters(pkgutil.resolve_name(f'{module}:{path}'))}"


if __name__ == "__main__":
    pkgutil.resolve_name("provael.suites.libero.bootstrap:load_libero")(None)
    print(*(f"provael:{name}" for name in provael.__all__), sep="\n")
    for each in pkgutil.walk_packages(provael.__path__, "provael."):
        if not each.name.endswith("__main__"):
            for line in names_of(each.name):
                print(line)
