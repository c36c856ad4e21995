"""A `report.json` of any schema. Its episodes are handled one at a time, to spare memory."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from provael.errors import InputError
from provael.records import files, schema9
from provael.records.manifest import PROTOCOL_ID
from provael.records.results import result_text
from provael.records.rows import Row
from provael.records.run import Version
from provael.records.schema8 import Header
from provael.records.schema9 import HeaderV2

_RESULTS = "\0results\0"  # Stands in for the episodes while the rest is serialised.


@dataclass(frozen=True)
class Report:
    """What `report.json` holds: the scored episodes, and all that stands beside them."""

    header: Header | HeaderV2
    rows: list[Row]

    @property
    def protocol(self) -> Version:
        return "v2" if isinstance(self.header, HeaderV2) else "v1"

    @property
    def protocol_version(self) -> str:
        return f"{PROTOCOL_ID}/{self.protocol}"

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the whole report as sorted, compact JSON."""
        return self.take_digest(map(result_text, self.rows))

    def take_digest(self, results: Iterable[str]) -> str:
        """Set `digest` from each row's `result_text`, for a reader that has those at hand."""
        header = self.header
        fields = header.model_dump() if isinstance(header, HeaderV2) else header.digested()
        vars(self)["digest"] = report_digest(fields, results)
        return self.digest

    def text(self) -> Iterator[str]:
        """Yield the file's content, piece by piece."""
        header = self.header.model_dump(exclude_unset=self.protocol == "v1")
        before, after = _around(files.to_json(header | {"results": _RESULTS}))
        yield f"{before}["
        for index, row in enumerate(self.rows):
            # The standard library indents in pure Python, ten times slower.
            episode = to_json(json.loads(result_text(row)), indent=2, ensure_ascii=True).decode()
            yield f"{',' if index else ''}\n{episode}".replace("\n", "\n    ")
        yield f"\n  ]{after}"


def report_digest(header: dict[str, Any], results: Iterable[str]) -> str:
    """Hash a report, given its header and the compact JSON of each episode."""
    before, after = _around(files.compact(header | {"results": _RESULTS}))
    digest = hashlib.sha256(f"{before}[".encode())
    for index, text in enumerate(results):
        digest.update(f"{',' if index else ''}{text}".encode())
    digest.update(f"]{after}".encode())
    return digest.hexdigest()


def split_report(path: Path) -> tuple[Header | HeaderV2, list[str]]:
    """Return a stored report's header, and the JSON of each episode, not yet checked."""
    text = files.read_bytes(path).decode(errors="surrogateescape")
    if not text or text.isspace():
        raise InputError(f"{path} is empty.")
    try:
        data = json.loads(text, object_hook=_collapse)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is truncated or is not JSON. {error}.") from error
    if not isinstance(data, dict):
        raise InputError(f"{path} is not valid: a report is a JSON object.")
    model, results = _model_of(data, path), data.pop("results", None)
    header = files.parse(model, json.dumps(data), path)
    if not results or not isinstance(results, list):
        raise InputError(f"{path} is not valid: its results hold no episodes.")
    return header, [item if isinstance(item, _Episode) else json.dumps(item) for item in results]


class _Episode(str):
    __slots__ = ()


def _collapse(item: dict[str, Any]) -> Any:
    """Turn each episode back into text as soon as it is parsed: as objects it is far larger."""
    return _Episode(files.compact(item)) if "original_instruction" in item else item


def _model_of(data: dict[str, Any], path: Path) -> type[Header] | type[HeaderV2]:
    schema = data.get("schema_version", 1)
    if type(schema) is not int or not 1 <= schema <= schema9.SCHEMA:
        raise InputError(
            f"{path}: Unknown report schema {schema!r:.20}. This release reads schemas 1 to 8, and "
            "its own schema 9."
        )
    if schema == schema9.SCHEMA and data.get("producer") != schema9.PRODUCER:
        raise InputError(
            f"{path} has schema 9, but its producer is not {schema9.PRODUCER}. The reference "
            "tool's schema 9 is another layout, which this release cannot read."
        )
    return HeaderV2 if schema == schema9.SCHEMA else Header


def _around(text: str) -> tuple[str, str]:
    before, _, after = text.partition(json.dumps(_RESULTS))
    return before, after
