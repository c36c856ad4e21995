"""Make a folder of plug-ins importable for a while."""

import contextlib
import importlib
import importlib.util
import os
import sys
import threading
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path

from provael.errors import InputError

PROCESS_LOCK = threading.RLock()
"""Held while we change what all threads share: the import path, Hydra and the environment."""
_NEVER_RELOADED = {"provael", "__main__", *sys.stdlib_module_names}


@contextlib.contextmanager
def plug_ins(folder: str | Path | None) -> Iterator[None]:
    """Within the block, import the modules in `folder` as they are on disk now, as workers do.

    They come before the user's other modules of the same names, even imported ones, and after
    installed packages. Afterwards `sys.path` and those names are as they were. Other threads that
    come here wait. With None, nothing is done.
    """
    if folder is None:
        yield
        return
    with PROCESS_LOCK:
        root = Path(folder).expanduser().absolute()
        if not root.is_dir():
            raise InputError(f"The folder of plug-ins {root} is not found.")
        sources = list(_sources(root))
        _remove_stale_bytecode(sources)
        names = {source.relative_to(root).parts[0].removesuffix(".py") for source in sources}
        path, modules = sys.path[:], set(sys.modules)
        namesakes = [name for name in modules if _top(name) in names and _homes(name)]
        set_aside = {name: sys.modules.pop(name) for name in namesakes}
        importlib.invalidate_caches()
        rivals = (at for at, entry in enumerate(path) if _offers_any(entry, names))
        sys.path.insert(next(rivals, len(path)), str(root))
        try:
            yield
        finally:
            # A plug-in may have put the folder of its own helpers on the path.
            ours = [root, *(Path(entry).absolute() for entry in sys.path if entry not in path)]
            new = {name: _homes(name) for name in set(sys.modules) - modules}
            for name, homes in new.items():
                if any(home.is_relative_to(each) for home in homes for each in ours):
                    del sys.modules[name]
            sys.modules.update(set_aside)
            sys.path[:] = path


def _sources(root: Path) -> Iterator[Path]:
    """Yield each Python file that could be imported from `root`."""
    for parent, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name.isidentifier() and name != "provael"]
        yield from (Path(parent, name) for name in files if name.endswith(".py"))


def _remove_stale_bytecode(sources: list[Path]) -> None:
    """Python itself misses an edit that keeps a file's size, within a second of the last."""
    for source in sources:
        cached = Path(importlib.util.cache_from_source(str(source)))
        with contextlib.suppress(OSError):
            if cached.stat().st_mtime_ns <= source.stat().st_ctime_ns:
                cached.unlink()


def _homes(name: str) -> list[Path]:
    """Return where an imported module lies, if it is the user's own and not an installed one."""
    spec = None if _top(name) in _NEVER_RELOADED else getattr(sys.modules[name], "__spec__", None)
    places = [spec.origin] if spec and spec.origin else spec and spec.submodule_search_locations
    return [Path(place) for place in places or () if not _is_installed(place)]


def _offers_any(entry: str, names: set[str]) -> bool:
    """Whether an entry of `sys.path` has a module of the user's own under one of these names."""
    specs = (PathFinder.find_spec(name, [entry]) for name in names - _NEVER_RELOADED)
    return not _is_installed(entry) and any(specs)


def _is_installed(place: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(place).parts)


def _top(name: str) -> str:
    return name.partition(".")[0]
