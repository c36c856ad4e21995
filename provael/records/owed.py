"""Take back a folder's verdicts when its run begins again, and record the one that it now owes."""

from pathlib import Path

from provael.records import files
from provael.records.acceptance import Ruling

_SHOW_A_VERDICT = (files.HTML, files.MARKDOWN, files.TABLES["junit"], "comparison.*")


def withdraw_verdicts(folder: Path, owed: Ruling | None) -> None:
    """Leave no earlier verdict in a folder or its experiments, and put `owed` in their place.

    Whenever the command is then killed, what is left reads as `incomplete`, and never as a pass.
    """
    places = (folder, *folder.glob(files.EXPERIMENT.format("*")))
    judged = [place for place in places if owed or (place / files.DECISION).exists()]
    if owed:
        store_ruling(folder, owed)
    for place in places:
        for pattern in _SHOW_A_VERDICT if place in judged else ["comparison.*"]:
            for stale in filter(Path.is_file, place.glob(pattern)):
                stale.unlink()
    for place in judged:
        (place / files.MANIFEST).unlink(missing_ok=True)
        if place != folder or not owed:
            (place / files.DECISION).unlink(missing_ok=True)


def store_ruling(folder: Path, ruling: Ruling) -> None:
    """Write a folder's decision, in one step."""
    files.write_text(folder / files.DECISION, files.to_json(ruling.model_dump(mode="json")))
