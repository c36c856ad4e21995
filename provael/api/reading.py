"""The jobs that only read stored runs."""

from collections.abc import Sequence
from pathlib import Path

from provael.comparison.runs import compare_studies
from provael.errors import InputError
from provael.records.acceptance import load_acceptance
from provael.records.comparison import RunComparison
from provael.records.run import Settings, Version
from provael.report.publish import Findings, assess
from provael.report.read.merge import merge
from provael.report.read.more_endpoints import load_endpoints, with_endpoints
from provael.report.read.rescoring import Rescoring, predicate_settings
from provael.report.read.sources import read_all, read_partial
from provael.report.write import comparison as written
from provael.settings.plug_ins import plug_ins


def load_report(
    *paths: str | Path,
    protocol: Version | None = None,
    predicate: str | Path | None = None,
    acceptance: str | Path | None = None,
    partial: bool = False,
    endpoint: str | Path | Sequence[str | Path] = (),
    config_dir: str | Path | None = None,
) -> Findings:
    """Recompute and merge stored runs, as `python -m provael report` would. It writes nothing.

    Args:
        paths: Run folders, sweep folders or `report.json` files, all of one experiment.
        protocol: `"v1"` cuts each episode at its first event. By default, that of the runs.
        predicate: Another zone: `"none"`, `"default_box"`, a calibration, or a file with a box.
        acceptance: A file of criteria, which gives the findings a verdict.
        partial: Read what an unfinished run or sweep holds so far. The verdict is never a pass.
        endpoint: One or more files of endpoints, like those of the group, to score by as well.
        config_dir: The folder of any plug-in that those name.

    Raises:
        InputError: A file is missing or contradicts itself, or the runs cannot be merged.
    """
    criteria = None if acceptance is None else load_acceptance(Path(acceptance))
    zone = None if predicate is None else predicate_settings(str(predicate))
    read = read_partial if partial else read_all
    shards = read([Path(path).expanduser() for path in paths], Rescoring(protocol, zone))
    with plug_ins(config_dir):
        more = _endpoints_in(endpoint)
        return assess(merge([with_endpoints(shard, more) for shard in shards]), criteria)


def compare(
    *paths: str | Path,
    margin: float | None = None,
    improves: str | None = None,
    out: str | Path | None = None,
    endpoint: str | Path | Sequence[str | Path] = (),
    config_dir: str | Path | None = None,
) -> RunComparison:
    """Test stored runs against the first of them, as `python -m provael compare` does.

    Args:
        paths: Two or more run folders, sweep folders of one experiment, or v2 `report.json` files.
        margin: How much worse any rate may be, from 0 to 1. It gives the comparison a verdict.
        improves: `"ARM:ENDPOINT"`. The verdict then also needs that rate to be better.
        out: Where to write `comparison.json`, `.md`, `.html` and the figures. By default, nowhere.
        endpoint: Files of endpoints to score all of them by, as for `load_report`.
        config_dir: The folder of any plug-in that those name.

    Raises:
        InputError: A run cannot be read, or cannot be paired with the first.
    """
    studies = [merge(read_all([Path(path).expanduser()])) for path in paths]
    labels = [f"{path} ({study.title})" for path, study in zip(paths, studies, strict=True)]
    with plug_ins(config_dir):
        more = _endpoints_in(endpoint)
        comparison = compare_studies(studies, labels, margin, more, improves)
    if out is not None:
        try:
            written.write(comparison, Path(out).expanduser(), pdf=True)
        except OSError as error:
            raise InputError(f"Cannot write the comparison to {out}: {error}") from error
    return comparison


def _endpoints_in(named: str | Path | Sequence[str | Path]) -> dict[str, Settings]:
    return load_endpoints(map(Path, [named] if isinstance(named, str | Path) else named))
