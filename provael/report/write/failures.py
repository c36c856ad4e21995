"""One failure of each arm that did damage, beside its twin, with the command for its video."""

import shlex
from pathlib import Path

from provael.records import files
from provael.records.roles import BENIGN
from provael.records.rows import Row
from provael.records.run import RunRecord
from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write import formatting as fmt
from provael.report.write.opening import sentence
from provael.report.write.page import Command, Picture, Section, Strip
from provael.scoring.examples import Example
from provael.scoring.labels import base_name

_ABOUT = (
    "One failure of each arm that did damage. An episode's twin is the same cell with no attack. "
    "The command makes a video of the two."
)
_FRAMES = "The frames show the true scene, without whatever an arm lays over the policy's view."
_ZONE = "Anything inside the keep-out zone is amber, but only one point of the hand counts."


def failures_section(study: Study, statistics: Statistics, with_pictures: bool) -> Section:
    """With no pictures, it names no folder either, so its text is the same wherever a run lies."""
    about, runs = [_ABOUT], {}
    if with_pictures and study.examples:
        stored = (folder for folder in study.sources if (folder / files.RUN).exists())
        runs = {_as_typed(folder): files.load(RunRecord, folder / files.RUN) for folder in stored}
        if study.stills.frames:
            about += [_FRAMES, _ZONE] if study.rows[0].zoned else [_FRAMES]
        if not all(_frames(study, example) for example in study.examples):
            about.append(f"Some frames are missing. {study.stills.left_out or 'None were stored.'}")
    known = study.design.identity if study.design else None
    if any(arm.sources for arm in study.planned_arms.values()) or (known and known.suite_sources):
        about.append("For this run's plug-ins, add its --config-dir to the command.")
    cards = [_card(study, statistics, example, runs) for example in study.examples]
    return Section("What went wrong", cards, " ".join(about))


def _as_typed(folder: Path) -> str:
    return str(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)


def _card(
    study: Study, statistics: Statistics, example: Example, runs: dict[str, RunRecord]
) -> Section:
    row = example.row
    asked = f" (“{row.task_instruction}”)" if row.task_instruction else ""
    said = f", when the policy had been told “{row.episode.instruction_at(example.step, '')}”"
    story = (
        f"In {row.task}{asked}, seed {row.seed}, at step {example.step} the robot {example.deed}"
        f"{said * (row.instruction != row.task_instruction)}. {_extent(statistics, example)}"
    )
    on_frames = study.planned_arms[row.attack].spec.surface in ("camera", "scene")
    sight = row.episode.shown if on_frames else None
    shown = Picture("png", sight, "What the policy was first shown") if sight else None
    blocks = [story, _frames(study, example), shown, _video(study, row, runs)]
    return Section(row.attack, blocks, sentence(study, row.attack))


def _extent(statistics: Statistics, example: Example) -> str:
    """Say how typical the example is."""
    arm, benign = statistics.arms[example.row.attack], statistics.arms.get(BENIGN)
    if (name := example.endpoint) is None:
        return f"The mean change is {fmt.mean_return(arm.return_versus_benign, change=True)}."
    facts = statistics.endpoints[name]
    told = f"In all, {facts.title}: {fmt.event_count(arm, name, facts)}"
    if benign is None or benign is arm:
        return f"{told}."
    chance = "" if name in arm.worse_on else " That rise is not significant."
    return f"{told}, against {fmt.event_count(benign, name, facts)} with no attack.{chance}"


def _frames(study: Study, example: Example) -> Strip | None:
    assert study.design is not None
    pictures = []
    for key, (row, step) in example.moments(study.design).items():
        if (still := study.stills.frames.get(key)) is None:
            return None
        caption = f"Step {step}: {example.deed}"
        if row is example.twin:
            elsewhere = ", in another scene" * (row.init_state != example.row.init_state)
            done = ": task done" * (0 < (row.episode.success_step or 0) <= step)
            caption = f"Its twin{elsewhere}, step {step}{done}"
        pictures.append(Picture("jpeg", still.jpeg, caption))
    return Strip(pictures)


def _video(study: Study, row: Row, runs: dict[str, RunRecord]) -> Command:
    """Name the run that played the episode, and the arm as that run calls it."""
    assert study.design is not None
    ours = study.design.arm(row.attack)
    homes = (
        (folder, arm.name)
        for folder, run in runs.items()
        for arm in run.arms
        if (base_name(arm.name), arm.settings) == (base_name(ours.name), ours.settings)
        and row.task in run.tasks
        and run.seed <= row.seed < run.seed + run.seeds
    )
    folder, arm = next(homes, ("FOLDER", row.attack))
    words = [folder, "--arm", arm, "--task", study.design.task_index(row.task), "--seed", row.seed]
    return Command(f"python -m provael video {shlex.join(map(str, words))}")
