"""`episodes.jsonl`: append-only, one flushed line for each finished episode."""

import io
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from provael.errors import InputError
from provael.records.episode import Episode, EpisodeKey
from provael.records.files import parse, read_bytes


def read_journal(path: Path) -> Iterator[Episode]:
    """Yield each episode once, passing over a last line that a crash left unfinished."""
    seen: dict[EpisodeKey, int] = {}
    for number, line in enumerate(io.BytesIO(read_bytes(path) if path.exists() else b""), start=1):
        if line.isspace() or not line.endswith(b"\n"):
            continue
        source = f"{path}, line {number}"
        episode = parse(Episode, line, source)
        if episode.key not in seen:
            seen[episode.key] = hash(line.strip())
            yield episode
        elif seen[episode.key] != hash(line.strip()):
            raise InputError(f"{source} disagrees with an earlier line about {episode.key}.")


class JournalWriter(AbstractContextManager["JournalWriter"]):
    """Appends to a journal, after cutting off a torn last line."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b")
        self._file.seek(0)
        self._file.truncate(sum(len(line) for line in self._file if line.endswith(b"\n")))

    def append(self, episode: Episode) -> Episode:
        self._file.write(episode.model_dump_json().encode() + b"\n")
        self._file.flush()
        return episode

    def __exit__(self, *exception: object) -> None:
        self._file.close()
