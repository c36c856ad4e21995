"""One run, from a checked config to its files: plan, play, report."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from provael.config import Crew, RunConfig
from provael.errors import RunError
from provael.play.folder import Progress, claim, complete
from provael.play.jobs import jobs
from provael.play.plan import plan
from provael.play.preparation import prepare
from provael.records import files
from provael.records.acceptance import load_acceptance
from provael.records.conditions import Twins
from provael.records.run import RunRecord
from provael.report.acceptance import check_gates
from provael.report.publish import Findings, assess, publish
from provael.report.sources import read_run


def execute(config: RunConfig, folder: Path, progress: Progress, judge: bool = True) -> Findings:
    """Play what `folder` still lacks of the run, and write its reports."""
    started = datetime.now(UTC)
    acceptance = None if config.acceptance is None else load_acceptance(Path(config.acceptance))
    run = plan(config)
    if acceptance:
        check_gates(acceptance, {arm.name: arm.spec.role for arm in run.arms})
    with claim(folder / files.RUN, run, results=(files.EPISODES, files.REPORT)):
        (folder / files.DECISION).unlink(missing_ok=True)
        _play(run, folder / files.EPISODES, config, progress)
        findings = assess(read_run(folder), acceptance if judge else None)
        publish(findings, folder, started, derived=False)
    return findings


def _play(run: RunRecord, path: Path, crew: Crew, progress: Progress) -> None:
    planned, twins = jobs(run), Twins()
    progress(0, len(planned))
    planned = prepare(path.parent, run, planned, crew)
    with closing(complete(path, run, planned, crew)) as episodes:
        for done, episode in enumerate(episodes, start=1):
            mismatch = twins.mismatch(episode.key, episode.init_state, episode.scene_digest)
            if mismatch and run.protocol == "v2":
                raise RunError(f"{mismatch}: the suite's reset is not repeatable.")
            progress(done, len(planned))
