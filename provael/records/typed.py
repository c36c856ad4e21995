"""Read the small YAML or JSON files that users type."""

import json
from collections import Counter
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from provael.errors import InputError
from provael.records.files import read_bytes

MAX_BYTES = 1 << 20


def load_mapping(path: Path, expected: str) -> dict[str, Any]:
    """Read a YAML or JSON mapping. A key given twice is an error, as it would undo the first."""
    try:
        text = read_bytes(path, MAX_BYTES).decode()
        try:
            data = json.loads(text, object_pairs_hook=_unique)
        except json.JSONDecodeError:
            data = yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path} is not valid YAML or JSON: {cause}") from None
    if not isinstance(data, dict):
        raise InputError(f"{path} {'is empty' if data is None else 'is not a mapping'}. {expected}")
    return data


def _unique(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    for key, times in Counter(key for key, _ in pairs).items():
        if times > 1:
            raise ValueError(f"the key {key!r} is given twice")
    return dict(pairs)


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        _unique([(key.value, None) for key, _ in node.value if isinstance(key, yaml.ScalarNode)])
        return super().construct_mapping(node, deep)
