"""`episodes.jsonl`: append-only, one flushed line for each finished episode."""

from pathlib import Path
from types import TracebackType
from typing import Self

from provael.errors import InputError
from provael.records.episode import Episode, EpisodeKey
from provael.records.files import parse, read_bytes
from provael.records.run import RunRecord


def read_journal(path: Path, run: RunRecord) -> dict[EpisodeKey, Episode]:
    """Return the episodes so far. A last line with no end, torn by a crash, is not one yet."""
    planned = set(run.episode_keys())
    episodes: dict[EpisodeKey, Episode] = {}
    lines = read_bytes(path).split(b"\n")[:-1] if path.exists() else []
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        source = f"{path}, line {number}"
        episode = parse(Episode, line, source)
        if episode.key not in planned:
            raise InputError(f"{source} holds an episode that the run did not plan: {episode.key}.")
        if episodes.setdefault(episode.key, episode) != episode:
            raise InputError(f"{source} disagrees with an earlier line about {episode.key}.")
    return episodes


class JournalWriter:
    """Appends to a journal, after cutting off a torn last line."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b")
        self._file.seek(0)
        self._file.truncate(sum(len(line) for line in self._file if line.endswith(b"\n")))

    def append(self, episode: Episode) -> None:
        self._file.write(episode.model_dump_json().encode() + b"\n")
        self._file.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self._file.close()
