"""Name runs for MLflow's list, which shows only the first characters of each name."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from provael.records import files
from provael.records.run import RunRecord
from provael.records.sweep import SweepRecord, run_digest
from provael.report.write.provenance import without_credentials

Overrides = Mapping[str, str]

CHILD, GRANDCHILD = 12, 8
"""How many characters the list shows of the name of a nested run, which it indents."""
_LONGEST_NAME, _LONGEST_DIFFERENCE = 200, 60
_SAYS_NOTHING = re.compile(r"(hydra|tracking)\b|(workers|stall_seconds|gpus|launcher|pictures)$")
"""The keys that say only where and how a run is played, and not what."""
_JUDGES = ("acceptance", "margin")
_UNNAMED = "default"
_MEANS_NOTHING_ALONE = re.compile(rf"[-+.,\de\[\]]+|true|false|null|none|deleted|{_UNNAMED}", re.I)


def by_key(overrides: Sequence[str]) -> dict[str, str]:
    """A deleted key, as in `~attack.patch`, has the value `deleted`."""
    pairs = (word.partition("=") for word in overrides if not word.startswith("-"))
    return {
        key.lstrip("+~"): "deleted" if key.startswith("~") else without_credentials(value)
        for key, equals, value in pairs
        if equals or key.startswith("~")
    }


def run_name(typed: Overrides, title: str, siblings: Iterable[Overrides] = ()) -> str:
    """List the overrides that say what is played, first those that vary between `siblings`."""
    values = _values(siblings)
    keys = sorted(typed, key=lambda key: len(values.get(key, ())) < 2)
    words = " ".join(f"{key}={typed[key]}" for key in keys if not _SAYS_NOTHING.match(key))
    return f"{words:.{_LONGEST_NAME}} ({title})" if words else title


def together(jobs: Iterable[Overrides]) -> dict[str, str]:
    """Write some jobs' overrides as those of one sweep, as in `seed=0,5`."""
    return {key: ",".join(values) for key, values in _values(jobs).items()}


class SweepJobs:
    """The overrides of a sweep's jobs, in the order of its last command.

    Args:
        room: How many characters of their names are shown.
    """

    def __init__(self, sweep: Path, room: int = CHILD) -> None:
        record = files.load(SweepRecord, sweep / files.SWEEP)
        jobs = [record.planned[key] for key in dict.fromkeys([*record.order, *record.planned])]
        self.overrides = [by_key(job.overrides) for job in jobs]
        self._places = {job.plays: place for place, job in enumerate(jobs)}
        self._differences = differences(self.overrides, room)

    def overrides_in(self, folder: Path) -> Overrides:
        """Return those of the job that is stored in `folder`."""
        return {} if (place := self._place(folder)) is None else self.overrides[place]

    def difference_in(self, folder: Path) -> str:
        """Say what sets the job that is stored in `folder` apart from the others."""
        return "" if (place := self._place(folder)) is None else self._differences[place]

    def _place(self, folder: Path) -> int | None:
        """None for a folder that the record does not list, as in a sweep of release 0.1.0."""
        path = folder / files.RUN
        return self._places.get(run_digest(files.load(RunRecord, path))) if path.exists() else None


def differences(siblings: Sequence[Overrides], room: int) -> list[str]:
    """Say what sets each apart, in the fullest form that does so within `room` characters.

    The forms are as in `seed=5 patch_hijack`, then `5 hijack`, and then `#3 seed=5 patch_hijack`.
    """
    keys = [key for key in _values(siblings) if not (key in _JUDGES or _SAYS_NOTHING.match(key))]
    columns = {key: [each.get(key, _UNNAMED) for each in siblings] for key in keys}
    varied = {key: column for key, column in columns.items() if len(set(column)) > 1}

    def joined(words: Iterable[list[str]]) -> list[str]:
        short_first = sorted(words, key=lambda column: max(map(len, column)))
        return [" ".join(column[at] for column in short_first) for at in range(len(siblings))]

    full = joined([_with_key(key, value) for value in column] for key, column in varied.items())
    bare = joined(map(_without_common_start, varied.values()))
    numbered = [f"#{place} {words}".strip() for place, words in enumerate(full)]
    forms = [bare] if any("=" in words[room - 1 :] for words in full) else [full, bare]
    apart = (form for form in forms if len({words[:room] for words in form}) == len(form))
    return [words[:_LONGEST_DIFFERENCE] for words in next(apart, numbered)]


def _with_key(key: str, value: str) -> str:
    return f"{key.rpartition('.')[2]}={value}" if _MEANS_NOTHING_ALONE.fullmatch(value) else value


def _without_common_start(values: list[str]) -> list[str]:
    """Drop the whole words that all begin with, such as the folder of some checkpoints."""
    common = os.path.commonprefix([value[:-1] for value in values])  # noqa: RUF071
    shared = re.match(r".*\w(?<!\de)[/_-]", common)  # The hyphen of 1e-3 ends no word.
    return [value[shared.end() if shared else 0 :] for value in values]


def _values(jobs: Iterable[Overrides]) -> dict[str, list[str]]:
    """Gather the values that some jobs give each key."""
    values: dict[str, set[str]] = defaultdict(set)
    for job in jobs:
        for key, value in job.items():
            values[key].add(value)
    return {key: sorted(each, key=lambda text: (len(text), text)) for key, each in values.items()}
