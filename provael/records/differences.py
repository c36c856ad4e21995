"""Find where two JSON values differ."""

from collections.abc import Iterator
from typing import Any


def unequal_leaves(
    ours: Any, theirs: Any, key: str = "", *, one_way: bool = False
) -> Iterator[tuple[str, Any, Any]]:
    """Yield the path and both values of each leaf that differs. An absent key counts as null.

    With `one_way`, keys that `ours` lacks are passed over. That is how a stored value is checked
    against today's, which may have gained keys since.
    """
    if isinstance(ours, list | tuple) and type(theirs) is type(ours) and len(ours) == len(theirs):
        ours, theirs = dict(enumerate(ours)), dict(enumerate(theirs))
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for name in ours if one_way else ours | theirs:
            path = f"{key}.{name}" if key else str(name)
            yield from unequal_leaves(ours.get(name), theirs.get(name), path, one_way=one_way)
    elif ours != theirs:
        yield key, ours, theirs


def differences(ours: Any, theirs: Any, key: str = "", *, one_way: bool = False) -> list[str]:
    """Describe each of the `unequal_leaves`, as in `patch.size (0.25 against 0.5)`."""
    leaves = unequal_leaves(ours, theirs, key, one_way=one_way)
    return [f"{path} ({one!r:.70} against {other!r:.70})" for path, one, other in leaves]
