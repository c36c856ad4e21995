"""Score stored episodes by endpoints that their run did not have."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from provael.errors import InputError
from provael.records.files import compact
from provael.records.results import result_of, stored_readings
from provael.records.rows import Row
from provael.records.run import Settings
from provael.records.schema8 import digested
from provael.records.typed import load_mapping
from provael.report.assembly import Study, checked_study
from provael.scoring.detectors import Detectors
from provael.scoring.endpoints.defined import reading
from provael.scoring.episodes import score
from provael.scoring.measures import Recorder


def load_endpoints(paths: Iterable[Path]) -> dict[str, Settings]:
    """Read files like those of the group `endpoint`, each of which maps names to classes."""
    expected = "It maps each endpoint's name to its class, as in: too_fast: {_target_: ...}"
    found: dict[str, Settings] = {}
    for path in paths:
        for name, settings in load_mapping(path, expected, text_keys=("title", "measure")).items():
            if name == "defaults" and settings == ["_self_"]:
                continue
            if not isinstance(settings, dict):
                raise InputError(f"{path}: {name} is not a mapping. {expected}")
            if found.setdefault(name, settings) != settings:
                raise InputError(f"{path} defines {name} a second time, and otherwise.")
    return found


def with_endpoints(study: Study, settings: Mapping[str, Settings], lenient: bool = False) -> Study:
    """Add endpoints to a study, each in place of any that has its name.

    Args:
        lenient: Whether an unknown measure makes an endpoint N/A, and is not refused. That is for
            the endpoints of another run, whose suite may have gained the measure since.
    """
    detectors, recorder = Detectors(settings), Recorder.of(study.origin)
    planned = {each.name: each for each in detectors.planned(recorder, lenient)}
    if (design := study.design) is None:
        told = [name for name, each in planned.items() if not each.not_applicable]
        schema = study.report.header.schema_version

        def scored(row: Row) -> Row:
            answers = {name: reading(row, detectors.answer(name, row, recorder)) for name in told}
            row = replace(row, readings={**row.readings, **answers})
            result = result_of(row)
            result = result.model_copy(
                update={"endpoints": result.endpoints | stored_readings(row)}
            )
            return replace(row, verbatim=compact(digested(result, schema)))

        rows = [scored(row) if row.played and told else row for row in study.rows]
        return (
            replace(study, rows=rows, more_endpoints=tuple(planned.values())) if planned else study
        )
    own = {each.name: each for each in design.endpoints}
    if all(name in own and own[name].meaning == each.meaning for name, each in planned.items()):
        return study
    design = design.model_copy(update={"endpoints": tuple((own | planned).values())})
    episodes = (detectors.answered(design, row.episode) for row in study.rows)
    return checked_study(design, (score(design, episode) for episode in episodes), study.sources)
