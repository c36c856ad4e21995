"""Picture a run's failures while it still has a simulator, so that no report needs one."""

import base64
import io
import time
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from PIL import Image as Pillow

from provael.errors import ProvaelError, RunError
from provael.play.episode import Player
from provael.play.jobs import Job
from provael.play.workers import WorkerPool
from provael.records import files
from provael.records.episode import Episode
from provael.records.stills import Still, Stills
from provael.report.assembly import Study
from provael.scoring.examples import examples
from provael.suites.base import Stage, Suite
from provael.video.footage import SIZE, open_suite, play_again, view

LEAST_SECONDS, SHARE_OF_RUN, MOST_BYTES = 10.0, 0.05, 2_000_000
"""No failure is begun after these seconds, or this share of the run's time if that is more, or
once the frames take so many bytes."""


def take_stills(study: Study, folder: Path, pool: WorkerPool, run_seconds: float) -> None:
    """Have one worker play each example again, up to its step. A run does this once."""
    if (folder / files.STILLS).exists() or not (chosen := examples(study, study.statistics)):
        return
    run, began, left_out = pool.design, time.monotonic(), ""
    frames: dict[str, Still] = {}
    deadline = began + max(LEAST_SECONDS, SHARE_OF_RUN * run_seconds)
    tasks = [example.row.task for example in chosen]  # Loading one can cost several episodes.
    try:
        for example in sorted(chosen, key=lambda example: tasks.index(example.row.task)):
            if (
                time.monotonic() > deadline
                or sum(len(s.jpeg) for s in frames.values()) > MOST_BYTES
            ):
                left_out = "The run's bound on their time or size was reached."
                break
            for key, (row, step) in example.moments(run).items():
                job = Job(row.key, row.init_state, run.rules[row.task], recorded=row.episode)
                frames[key] = frames.get(key) or _ask(pool, job, step)
    except ProvaelError as error:
        left_out = str(error).strip().splitlines()[-1].removeprefix("The run broke on ")
    seconds = time.monotonic() - began
    stills = Stills(frames=frames, left_out=left_out, seconds=seconds, run_seconds=run_seconds)
    files.write_text(folder / files.STILLS, files.to_json(stills.model_dump()))


def _ask(pool: WorkerPool, job: Job, step: int) -> Still:
    (answer,) = pool.play([replace(job, errand=partial(_photograph, step=step))])
    if not answer.notes:
        raise RunError(f"While they were made, {answer.fault and answer.fault.message}.")
    return Still.model_validate(answer.notes)


def _photograph(player: Player, job: Job, step: int) -> Episode:
    """In a worker: return the job's recorded episode, with a `Still` of `step` as its notes."""
    assert job.recorded is not None
    suite, file, objects = _viewable_suite(player), io.BytesIO(), []

    def watch(steps: int) -> None:
        player.pulse()
        if steps == 0 and isinstance(suite, Stage):
            objects.extend(suite.objects().astype(float).round(4).tolist())
        if steps == step:
            frame = Pillow.fromarray(view(suite, job.rule.zone))
            frame.thumbnail((SIZE, SIZE))
            frame.save(file, "JPEG", quality=85)

    if not (play_again(player.run, suite, job.recorded, watch, step) and file.tell()):
        raise RunError("Played again, it left its recorded path.")
    still = Still(jpeg=base64.b64encode(file.getvalue()).decode(), objects=objects)
    return job.recorded.model_copy(update={"notes": still.model_dump()})


@cache
def _viewable_suite(player: Player) -> Suite:
    """Swap the player's suite for one with larger frames. It has played its last episode."""
    player.suite.close()
    player.suite = open_suite(player.run)
    return player.suite
