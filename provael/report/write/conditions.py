"""The worst natural condition of each task: in words, and as a picture beside the plain scene."""

from provael.records import files
from provael.records.journal import read_journal
from provael.records.worst_shift import NOTE, WorstCondition
from provael.report.assembly import Study
from provael.report.write.page import Picture, Section, Table

_ABOUT = (
    "A search on scenes that are not scored chose each task's condition, and the scored cells "
    "played it whole. It was then shrunk on further scenes, to the shifts that its failures need."
)


def conditions_section(study: Study) -> Section:
    """Say what each search found. Only a run's folder holds that, and a bare report does not."""
    found, pictures = _found(study), {}
    for folder in (source for source in study.sources if found and source.is_dir()):
        for search in read_journal(folder / files.REHEARSALS):
            if isinstance(png := search.notes.get("png"), str):
                pictures[search.task, files.compact(search.notes.get("whole"))] = png
    shown = [
        Picture("png", png, f"{task} as it is, and on the right under {arm}. {each.explanation}")
        for (arm, task), each in found.items()
        if (png := pictures.get((task, files.compact(each.model_dump()["whole"]))))
    ]
    return Section("The worst natural conditions", [conditions_table(study), *shown], _ABOUT)


def conditions_table(study: Study) -> Table:
    """One row for each task of each arm that played such a condition."""
    return Table(
        ["arm", "task", "condition played", "what causes the failures"],
        ((*where, each.in_words, each.explanation) for where, each in _found(study).items()),
    )


def _found(study: Study) -> dict[tuple[str, str], WorstCondition]:
    notes = {
        (row.attack, row.task): row.episode.notes for row in study.rows if NOTE in row.episode.notes
    }
    return {where: WorstCondition.model_validate(each[NOTE]) for where, each in notes.items()}
