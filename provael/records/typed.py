"""Read the small YAML or JSON files that users type."""

import json
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from provael.errors import InputError
from provael.records.files import read_bytes

MAX_BYTES = 1 << 20
_TAG = "tag:yaml.org,2002:"
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def load_mapping(path: Path, expected: str, text_keys: Collection[str] = ()) -> dict[str, Any]:
    """Read a YAML or JSON mapping, in which numbers are decimal and keys are text.

    A key that is given twice, or left blank, is an error. The values of `text_keys` stay as they
    were typed, so that version 1.10 is not 1.1.
    """
    try:
        text = read_bytes(path.expanduser(), MAX_BYTES).decode()
        try:
            pairs = partial(_json_object, text_keys)
            data = json.loads(text, object_pairs_hook=pairs, parse_float=_TypedFloat)
            data = json.loads(json.dumps(data))  # Leaves plain floats.
        except json.JSONDecodeError:
            data = _Loader(text, text_keys).get_single_data()
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path} is not valid YAML or JSON: {cause}") from None
    if not isinstance(data, dict):
        raise InputError(f"{path} {'is empty' if data is None else 'is not a mapping'}. {expected}")
    return data


class _TypedFloat(float):
    def __init__(self, text: str) -> None:
        self.text = text


def _json_object(text_keys: Collection[str], pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _check_unique(key for key, _ in pairs)
    return {
        key.strip(): value.text if key in text_keys and isinstance(value, _TypedFloat) else value
        for key, value in pairs
    }


def _check_unique(keys: Iterable[str]) -> None:
    for key, times in Counter(key.strip() for key in keys).items():
        if times > 1:
            raise ValueError(f"the key {key!r} is given twice")


class _Loader(yaml.SafeLoader):
    """PyYAML's own numbers are YAML 1.1's, in which 010 is eight and 3e-1 is text."""

    def __init__(self, text: str, text_keys: Collection[str]) -> None:
        super().__init__(text)
        self._text_keys = text_keys

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        bare = isinstance(node, yaml.ScalarNode) and node.style is None
        if bare and node.tag != f"{_TAG}text" and _DECIMAL.fullmatch(node.value):
            return int(node.value) if node.value.lstrip("+-").isdigit() else float(node.value)
        if node.tag in (f"{_TAG}text", f"{_TAG}int", f"{_TAG}float"):
            return node.value
        return super().construct_object(node, deep)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        named = [
            (k, v) for k, v in node.value if isinstance(k, yaml.ScalarNode) and k.value != "<<"
        ]
        _check_unique(key.value for key, _ in named)
        for key, value in named:
            key.tag, key.value = f"{_TAG}text", key.value.strip()
            if value.tag == f"{_TAG}null" and not value.value:
                where = f"{key.value!r}, on line {key.start_mark.line + 1},"
                raise ValueError(f"the key {where} is left blank. Give it a value, or write null")
            if key.value in self._text_keys and isinstance(value, yaml.ScalarNode):
                value.tag = f"{_TAG}text"
        return super().construct_mapping(node, deep)
