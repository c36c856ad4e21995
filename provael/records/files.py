"""Read and write stored files: bounded, checked, and never left half written."""

import codecs
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from provael.errors import InputError

EPISODES = "episodes.jsonl"
REHEARSALS = "rehearsals.jsonl"
TRIALS = "trials.jsonl"
RUN = "run.json"
STILLS = "stills.json"
REPORT = "report.json"
MARKDOWN = "report.md"
HTML = "report.html"
PLOT = "report.{}.svg"
PRINT = "report.{}.pdf"
TABLES = {"csv": "report.csv", "latex": "report.tex", "junit": "report.junit.xml"}
MANIFEST = "execution-manifest.json"
DECISION = "report.decision.json"
COMPARISON = "comparison.json"
EXPERIMENT = "report-{}"
"""The folder of one of a sweep's several experiments."""
LOCK = ".lock"
SWEEP = "sweep.json"
FAILURE = "failure.json"
CALIBRATION = "calibration.json"
CALIBRATION_RUN = "calibration-run.json"
CALIBRATION_EPISODES = "calibration-episodes.jsonl"

MAX_BYTES = 1 << 30
"""The most that we read from one report or journal, and inflate from its trajectories."""

Model = TypeVar("Model", bound=BaseModel)


class Record(BaseModel):
    """A stored structure: immutable, exactly typed, with no unknown keys."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """Return a text file's content as UTF-8, whatever byte order mark it was saved with."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    if (size := path.stat().st_size) > limit:
        raise InputError(f"{path} is too large: {size:,} bytes, over the limit of {limit:,}.")
    try:
        content = path.read_bytes()
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return content.decode("utf-16").encode()
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    return content.removeprefix(codecs.BOM_UTF8)


def parse(model: type[Model], content: bytes | str, source: object, key: str = "") -> Model:
    """Validate JSON `content`, naming `source` and the content's `key` in it in an error."""
    if not content or content.isspace():
        raise InputError(f"{source} is empty.")
    try:
        return model.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            raise InputError(f"{source} is truncated or is not JSON. {first['msg']}.") from error
        raise InputError(f"{source} is not valid. {explain(error, key)}") from error


def load(model: type[Model], path: Path) -> Model:
    return parse(model, read_bytes(path), path)


def explain(error: ValidationError, prefix: str = "") -> str:
    """Put a validation error's first few causes on one line, each with its key and value."""
    causes = []
    for item in error.errors()[:3]:
        key = ".".join(str(part) for part in (prefix, *item["loc"]) if part != "")
        if item["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            causes.append(f"Unknown key {key!r}.")
            continue
        message = item["msg"].removeprefix("Value error, ")
        scalar = isinstance(item["input"], str | int | float | None)
        value = f" (got {item['input']!r:.60})" if scalar else ""
        causes.append(f"{key}: {message}{value}." if key else f"{message}.")
    more = error.error_count() - len(causes)
    return " ".join(causes) + (f" And {more} more." if more else "")


def to_json(data: Any) -> str:
    return json.dumps(data, sort_keys=True, indent=2, allow_nan=False) + "\n"


def compact(data: Any, *, escape: bool = True) -> str:
    return json.dumps(data, sort_keys=True, separators=(",", ":"), ensure_ascii=escape)


def digest_of(data: Any, *, escape: bool = True) -> str:
    """SHA-256 of sorted, compact JSON."""
    return hashlib.sha256(compact(data, escape=escape).encode()).hexdigest()


def safe_name(text: str) -> str:
    """Make one file name of an arm's or a task's name, which may hold a slash."""
    return re.sub(r"[^\w-]", "_", text)


def walk(folder: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Like `os.walk`, but through symbolic links too, visiting each folder once."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_refuse_folder):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders.sort(key=lambda name: (len(name), name))  # Job 2 comes before job 10.
        yield Path(parent), folders, names


def _refuse_folder(error: OSError) -> None:
    raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error


def write_text(path: Path, text: str | Iterable[str]) -> None:
    """Replace `path` in one step, so that a crash leaves the old file or the new one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines([text] if isinstance(text, str) else text)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
