"""`episodes.jsonl`: append-only, one flushed line for each finished episode."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from provael.errors import InputError
from provael.records.episode import Episode, EpisodeKey
from provael.records.files import parse, read_bytes


def read_journal(path: Path) -> Iterator[Episode]:
    """Yield each episode once, passing over a last line that a crash left unfinished."""
    return _Parser(path).episodes(read_bytes(path) if path.exists() else b"")


class _Parser:
    """Parses a journal in consecutive pieces, and refuses two unlike lines about one episode."""

    def __init__(self, path: Path) -> None:
        self._path, self._lines = path, 0
        self._seen: dict[EpisodeKey, int] = {}
        self.size = 0
        """How many bytes of whole lines it has had."""

    def episodes(self, piece: bytes) -> Iterator[Episode]:
        for line in io.BytesIO(piece[: piece.rfind(b"\n") + 1]):
            self._lines, self.size = self._lines + 1, self.size + len(line)
            if line.isspace():
                continue
            source = f"{self._path}, line {self._lines}"
            episode = parse(Episode, line, source)
            if episode.key not in self._seen:
                self._seen[episode.key] = hash(line.strip())
                yield episode
            elif self._seen[episode.key] != hash(line.strip()):
                raise InputError(f"{source} disagrees with an earlier line about {episode.key}.")


class JournalIndex:
    """Looks episodes up in a journal that is still growing. Each line is read only once."""

    def __init__(self, path: Path) -> None:
        self._path, self._parser = path, _Parser(path)
        self._episodes: dict[EpisodeKey, tuple[int, Episode]] = {}

    def find(self, keys: Iterable[EpisodeKey]) -> list[Episode]:
        """Return those of the episodes that the journal now has, in its order."""
        for episode in self._parser.episodes(self._unread()):
            self._episodes[episode.key] = len(self._episodes), episode
        found = dict(self._episodes[key] for key in keys if key in self._episodes)
        return [found[place] for place in sorted(found)]

    def _unread(self) -> bytes:
        if not self._path.exists():
            return b""
        if self._parser.size:
            with self._path.open("rb") as file:
                file.seek(self._parser.size)
                return file.read()
        content = read_bytes(self._path)
        self._parser.size = self._path.stat().st_size - len(content)  # A byte order mark.
        return content


class JournalWriter(AbstractContextManager["JournalWriter"]):
    """Appends to a journal, after cutting off a torn last line."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b")
        self._file.seek(max(0, self._file.seek(0, os.SEEK_END) - 1))
        if self._file.read() not in (b"", b"\n"):
            self._file.seek(0)
            self._file.truncate(self._file.read().rfind(b"\n") + 1)

    def append(self, episode: Episode) -> Episode:
        self._file.write(episode.model_dump_json().encode() + b"\n")
        self._file.flush()
        return episode

    def __exit__(self, *exception: object) -> None:
        self._file.close()
