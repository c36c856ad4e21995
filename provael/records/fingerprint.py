"""Hash a plug-in's own code, and the files that its settings name."""

import ast
import contextlib
import hashlib
import logging
import os
import sysconfig
import tokenize
from collections.abc import Iterator
from importlib.util import find_spec, resolve_name
from pathlib import Path

from pydantic import JsonValue

from provael.records import files
from provael.records.identity import WRITTEN, Sources, Stamps
from provael.records.run import Settings

_MAX_FOLDER_BYTES = 64 << 30
"""A larger folder is taken for a data set, and only its files' names and sizes are hashed."""
_WRAPPERS = {
    "provael.policies.function.load": "factory",
    "provael.suites.gym.GymSuite": "id",
}
"""Our own components that play a user's code, and the setting that names it."""
_log = logging.getLogger(__name__)


def sources_of(settings: Settings, before: Stamps | None = None) -> Sources:
    """Hash all that a plug-in is made of. provael's own components have no such sources.

    Args:
        before: Its `stamps_of` before it was built and tried. A file that has changed since is the
            plug-in's own output, such as a log, and is left out.
    """
    sources = code_of(settings)
    for key, root, found in _named_files(settings) if sources or _is_wrapper(settings) else ():
        read = [file for file in found if before is None or before.get(str(file)) == _stamp(file)]
        if len(read) < len(found):
            _log.warning("The plug-in writes to its %s, which is no part of its identity.", key)
        with contextlib.suppress(OSError):  # Then the plug-in cannot read it either.
            sources[f"the file of {key}"] = _digest(root, read) if read else WRITTEN
    return sources


def stamps_of(settings: Settings) -> Stamps:
    """Note the size and time of each file that a plug-in's settings name, to see it change."""
    named = _named_files(settings) if _is_wrapper(settings) or code_of(settings) else ()
    return {str(file): _stamp(file) for _, _, found in named for file in found}


def changed_files(stamps: Stamps) -> list[str]:
    """Name the files that are no longer as they were stamped."""
    return [name for name, stamp in stamps.items() if _stamp(Path(name)) != stamp]


def code_of(settings: Settings) -> Sources:
    """Hash the modules that the `_target_`s name, and the user's own that they import in turn.

    Installed packages are left out, but for the one that holds a target.
    """
    waiting = [text for key, text in _texts(settings) if key.rpartition(".")[2] == "_target_"]
    if _is_wrapper(settings):
        waiting.append(str(settings.get(_WRAPPERS[str(settings["_target_"])])).partition(":")[0])
    homes, seen, digests = {name.partition(".")[0] for name in waiting}, set(), {}
    while waiting:
        for module, path in _modules_along(waiting.pop(), homes):
            if module not in seen:
                seen.add(module)
                with tokenize.open(path) as file:  # As Python reads it, with any line ends.
                    text = file.read()
                digests[f"the code of {module}"] = hashlib.sha256(text.encode()).hexdigest()
                package = module if path.stem == "__init__" else module.rpartition(".")[0]
                waiting += _imports(text, package)
    return dict(sorted(digests.items()))


def _is_wrapper(settings: Settings) -> bool:
    return str(settings.get("_target_")) in _WRAPPERS


def _texts(value: JsonValue, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield each string in the settings, with its dotted key."""
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, f"{key}.{name}".lstrip("."))
    elif isinstance(value, str):
        yield key, value


def _modules_along(dotted: str, homes: set[str]) -> Iterator[tuple[str, Path]]:
    """Yield the source file of each module in a name such as `a.b.C`. It imports none of them."""
    name, *rest = dotted.split(".")
    try:
        spec = None if name == "provael" else find_spec(name)
    except (ImportError, ValueError):
        return
    if spec is None:
        return
    folders = [Path(folder) for folder in spec.submodule_search_locations or ()]
    found = [Path(spec.origin)] if spec.origin else []
    if name not in homes and any(map(_is_installed, found + folders)):
        return
    for part in (*rest, ""):
        yield from ((name, path) for path in found if path.suffix == ".py" and path.is_file())
        name, folders = f"{name}.{part}", [folder / part for folder in folders]
        found = [path for at in folders for path in (Path(f"{at}.py"), at / "__init__.py")]


def _is_installed(path: Path) -> bool:
    in_library = path.is_relative_to(sysconfig.get_path("stdlib"))
    return in_library or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _imports(source: str, package: str) -> Iterator[str]:
    """Yield all that the source imports anywhere, as dotted names."""
    try:
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)
    except (SyntaxError, ImportError):  # Then Python cannot import it either.
        return


def _named_files(settings: Settings) -> Iterator[tuple[str, Path, list[Path]]]:
    """Yield each setting that names a file or a folder, with that path and the files in it."""
    for key, text in _texts(settings):
        with contextlib.suppress(OSError, ValueError):  # Such as text too long to be a path.
            path = Path(os.path.expanduser(text)).absolute()  # noqa: PTH111
            if path.is_file():
                yield key, path, [path]
            elif path.is_dir() and not Path.cwd().is_relative_to(path.resolve()):
                found = list(_files_in(path))
                yield from [(key, path, found)] if found else ()


def _stamp(file: Path) -> tuple[int, int] | None:
    status = file.stat() if file.exists() else None
    return (status.st_size, status.st_mtime_ns) if status else None


def _digest(root: Path, found: list[Path]) -> str:
    if found == [root]:
        return _file_digest(root)
    inside = {file.relative_to(root).as_posix(): file for file in found}
    sizes = {name: file.stat().st_size for name, file in inside.items()}
    if sum(sizes.values()) > _MAX_FOLDER_BYTES:
        return files.digest_of(sizes)
    return files.digest_of({name: _file_digest(file) for name, file in inside.items()})


def _files_in(folder: Path) -> Iterator[Path]:
    """Yield the files at any depth, but for hidden ones, caches and provael's own outputs."""
    outputs = {files.RUN, files.SWEEP, files.CALIBRATION_RUN}
    for parent, folders, names in files.walk(folder):
        is_output = not outputs.isdisjoint(names)
        folders[:] = [] if is_output else [f for f in folders if not f.startswith((".", "__pyc"))]
        kept = (parent / name for name in names if not (is_output or name.startswith(".")))
        yield from filter(Path.is_file, kept)


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
