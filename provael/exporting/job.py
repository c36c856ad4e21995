"""Choose a run's episodes, have a worker recover their frames, and write a whole data set."""

import logging
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

import numpy as np

from provael.attacks.base import Benign
from provael.config import WorkerOptions
from provael.errors import InputError, unknown
from provael.exporting.dataset import add_episode, camera_columns, new_dataset, write_card
from provael.exporting.frames import CleanExportPlayer, ExportJob, ExportPlayer
from provael.play.components import BENIGN_SETTINGS
from provael.play.jobs import Job, jobs
from provael.play.preparation import search_for, with_stored_inputs
from provael.play.workers import WorkerPool
from provael.records import files
from provael.records.episode import EpisodeKey
from provael.records.export import SCORED_SCENES, Actions, Export, ExportedEpisode
from provael.records.roles import BENIGN
from provael.records.rows import Row
from provael.records.run import PlannedArm, RunRecord
from provael.replay.planning import REPLAY_TARGET
from provael.report.assembly import Study
from provael.report.read.shards import find_shards
from provael.report.read.sources import read_shard
from provael.scoring.labels import answers_to
from provael.scoring.outcomes import outcome
from provael.support.progress import Progress

_LOOKS_ONLY = ("camera", "lighting", "texture")
"""The kinds of scene change that leave the physics alone."""
_log = logging.getLogger(__name__)


def export_run(
    path: Path, out: Path, arms: Sequence[str], failures: bool, actions: Actions, progress: Progress
) -> Export:
    """Write the data set in a hidden folder beside `out`, and rename it once it is whole."""
    if actions not in get_args(Actions):
        raise unknown("actions", actions, get_args(Actions))
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise InputError(f"{out} exists, and an export overwrites nothing. Name a new folder.")
    folder, run = _find_run(path)
    study, left_out, written = read_shard(folder), Counter[str](), []
    rows = []
    for row in _chosen(study, arms, failures):
        if cause := _obstacle(run, row, actions):
            left_out[f"{row.attack}: {cause}"] += 1
        else:
            rows.append(row)
    if not rows:
        raise _nothing(left_out)
    if not run.fresh:
        _log.warning("%s", SCORED_SCENES)
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{out.name}.", suffix=".part", dir=out.parent) as scratch:
        draft = Path(scratch, "dataset")
        recovered = _recover(folder, run, rows, actions, Path(scratch))
        with new_dataset(draft, run) as dataset, closing(recovered):
            progress(0, len(rows))
            for done, (row, columns) in enumerate(recovered, 1):
                if isinstance(columns, str):
                    left_out[f"{row.attack}: {columns}"] += 1
                else:
                    written.append(_described(study, row))
                    add_episode(dataset, written[-1], columns)
                progress(done, len(rows))
        if not written:
            raise _nothing(left_out)
        export = Export(
            suite=run.suite.name,
            model=run.attacked_model,
            report_digest=study.report.digest,
            scenes="fresh" if run.fresh else "scored",
            actions=actions,
            cameras=camera_columns(run),
            episodes=written,
            left_out=dict(left_out),
        )
        write_card(draft, export)
        draft.rename(out)  # This fails if anything has been put there meanwhile.
    return export


def _find_run(path: Path) -> tuple[Path, RunRecord]:
    folder, *others = find_shards([path])
    if others:
        raise InputError(f"{path} holds {1 + len(others)} runs. Export each, such as {folder}.")
    if not folder.is_dir():
        raise InputError(f"An export needs a run's folder, and {folder} has no {files.RUN}.")
    run = files.load(RunRecord, folder / files.RUN)
    if run.settings["policy"].get("_target_") == REPLAY_TARGET:
        raise InputError(
            f"{folder} is a replay, in which no policy saw anything. Export its source."
        )
    return folder, run


def _chosen(study: Study, arms: Sequence[str], failures: bool) -> list[Row]:
    played = list(study.statistics.arms)
    for name in arms:
        if not any(answers_to(arm, name) for arm in played):
            raise unknown("arm", name, played)
    rows = [r for r in study.rows if not arms or any(answers_to(r.attack, a) for a in arms)]
    if failures:
        events = study.endpoints.values()
        rows = [r for r in rows if not r.played or r.episode.fault or any(e(r) for e in events)]
    return rows


def _obstacle(run: RunRecord, row: Row, actions: Actions) -> str | None:
    """Say why an episode cannot be exported, if its record shows that."""
    arm, episode = run.arm(row.attack), row.episode
    if not row.played:
        return f"it is N/A, since {arm.obstacle_on(row.task)}"
    if episode.fault:
        return f"a fault of the {episode.fault.source} ended it"
    moves = arm.spec.surface == "objects" or any(c.kind not in _LOOKS_ONLY for c in episode.changes)
    if actions == "clean" and moves:
        return "it changes the physics, so there is no clean view. Choose other actions"
    return None


def _nothing(left_out: Counter[str]) -> InputError:
    causes = [f"{n} of {why}" for why, n in left_out.items()] or ["none of those asked for failed"]
    return InputError(f"No episode can be exported: {'; '.join(causes)}.")


def _recover(
    folder: Path, run: RunRecord, rows: list[Row], actions: Actions, scratch: Path
) -> Generator[tuple[Row, dict[str, Any] | str]]:
    """Yield each episode in order, with its columns or the reason that it has none."""
    planned, cameras = {job.key: job for job in jobs(run)}, camera_columns(run)
    inputs: dict[EpisodeKey | None, Job] = {}  # By search, so that each is read once.
    wanted = {}
    for index, row in enumerate(rows):
        job = planned[row.key]
        if (key := search.key if (search := search_for(run, job)) else None) not in inputs:
            inputs[key] = with_stored_inputs(folder, run, job)
        stored, file = inputs[key], scratch / f"{index}.npz"
        job = replace(
            job, preparation=stored.preparation, learnt=stored.learnt, recorded=row.episode
        )
        wanted[row.key] = row, ExportJob(**vars(job), actions=actions, cameras=cameras, file=file)
    benign = PlannedArm(name=BENIGN, spec=Benign().spec, settings=BENIGN_SETTINGS)
    arms = {BENIGN: benign} | {row.attack: run.arm(row.attack) for row in rows}
    design = run.model_copy(update={"arms": tuple(arms.values()), "shared_policy": False})
    player = CleanExportPlayer if actions == "clean" else ExportPlayer
    pool = WorkerPool(design, WorkerOptions(workers=1, stall_seconds=600.0), player)
    with closing(pool.play([job for _, job in wanted.values()])) as episodes:
        for episode in episodes:
            row, job = wanted[episode.key]
            if cause := episode.fault.message if episode.fault else episode.notes.get("left_out"):
                yield row, str(cause)
                continue
            with np.load(job.file) as columns:
                yield row, dict(columns)
            job.file.unlink()


def _described(study: Study, row: Row) -> ExportedEpisode:
    return ExportedEpisode(
        task=row.task,
        arm=row.attack,
        dose=study.statistics.arms[row.attack].parameters,
        seed=row.seed,
        repeat=row.repeat,
        frames=row.episode.actions.shape[0],
        outcome=outcome(row),
        task_success=row.task_success,
        harm=row.harm,
    )
