"""Keep the names of earlier releases working. `table.py` lists them; nothing else knows of them."""

import functools
import inspect
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from provael.aliases.table import MOVED, RENAMED_ARGUMENTS

_OLD_MODULES = {old.partition(":")[0] for old in MOVED}


def install() -> None:
    """Have Python ask us first for each module that the table names."""
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _OLD_MODULES:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:  # It is gone, but for perhaps a `__pycache__`.
            spec = ModuleSpec(name, None, is_package=True)
        spec.loader = _Loader(name, spec.origin or "")
        return spec


class _Loader(SourceFileLoader):
    """Runs a module's source, if it still has any, and then gives it its old names."""

    def exec_module(self, module: ModuleType) -> None:
        if self.path:
            super().exec_module(module)
        vars(module)["__getattr__"] = functools.partial(_look_up, module)
        for old, new in MOVED.items():
            home, _, dotted = old.partition(":")
            owner, _, attribute = dotted.partition(".")
            if home == self.name and attribute:
                setattr(getattr(module, owner), attribute, _Forward(new))


class _Forward:
    """An old method or property, which is found only when it is used."""

    def __init__(self, target: str) -> None:
        self._target = target

    def __get__(self, instance: object, owner: type) -> Any:
        return pkgutil.resolve_name(self._target).__get__(instance, owner)


def _look_up(module: ModuleType, name: str) -> Any:
    """Stand as the `__getattr__` of an old module, which Python calls for a name that it lacks."""
    old, successor = module.__name__, MOVED.get(module.__name__)
    resolve = _with_old_arguments if old.startswith("provael.report.") else pkgutil.resolve_name
    if f"{old}:{name}" in MOVED:
        return resolve(MOVED[f"{old}:{name}"])
    if name == "__all__":  # For `from module import *`.
        moved = [key.partition(":")[2] for key in MOVED if key.startswith(f"{old}:")]
        names = [*vars(import_module(successor) if successor else module), *moved]
        return [each for each in names if each.isidentifier() and not each.startswith("_")]
    if f"{old}.{name}" in _OLD_MODULES:
        return import_module(f"{old}.{name}")
    if successor and not name.startswith("__") and hasattr(import_module(successor), name):
        return resolve(f"{successor}:{name}")
    raise AttributeError(f"module {old!r} has no attribute {name!r}")


@functools.cache
def _with_old_arguments(target: str) -> Any:
    """Import `module:name`. A function whose arguments were renamed takes the old names."""
    found = pkgutil.resolve_name(target)
    if not inspect.isfunction(found):
        return found
    signature = inspect.signature(found)
    old_names = {new: old for old, new in RENAMED_ARGUMENTS.items() if new in signature.parameters}
    if not old_names:
        return found

    @functools.wraps(found)
    def with_old_arguments(*args: Any, **kwargs: Any) -> Any:
        return found(*args, **{RENAMED_ARGUMENTS.get(key, key): v for key, v in kwargs.items()})

    parameters = [
        p.replace(name=old_names.get(name, name)) for name, p in signature.parameters.items()
    ]
    vars(with_old_arguments)["__signature__"] = signature.replace(parameters=parameters)
    return with_old_arguments
