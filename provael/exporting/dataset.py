"""Write a LeRobotDataset with lerobot's own writer, and its card."""

import textwrap
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from provael.errors import missing_extra
from provael.records import files
from provael.records.export import (
    ACTION,
    EXPORT,
    PLAYED,
    SCORED_SCENES,
    STATE,
    Export,
    ExportedEpisode,
)
from provael.records.run import Design

_LIBERO_KEYS = {"main": "observation.images.image", "wrist": "observation.images.image2"}
_ANSWERS = {True: "yes", False: "no", None: "unknown"}
_CARD = """\
---
task_categories: [robotics]
tags: [LeRobot, provael, simulation]
---

# Simulated episodes, exported by provael
{warning}
{summary}

| column | |
|-|-|
| `observation.*`, `task` | What the policy was given, after any attack or defence. Frames are lossless. |
| `asked` | False while the policy played out a chunk. The frame is then what it would have been given. |
| `action` | {actions} |
| `played_action` | What moved the robot to the next frame. |
| `arm`, `dose`, `seed`, `outcome`, `success`, `harm` | Of the whole episode. `meta/provael.json` lists them too. |
"""  # noqa: E501
_ACTIONS = {
    "played": "What the robot did, mistakes included.",
    "clean": "What the policy would have done here, had it seen the unchanged observation.",
    "expert": "What a scripted expert that reads the true state would have done here.",
    "demonstration": "That of a scripted expert, which drove in the policy's place, in the same "
    "scene and under the same arm. The outcome is still that of the policy's episode.",
}


def camera_columns(run: Design) -> dict[str, str]:
    """Name each camera's column so that `policy=lerobot` feeds it to a model trained on it."""
    keys = _LIBERO_KEYS | {camera: key for key, camera in run.suite.camera_keys.items()}
    return {c: keys.get(c, f"observation.images.{c}") for c in run.policy.cameras}


@contextmanager
def new_dataset(root: Path, run: Design) -> Iterator[Any]:
    """Yield an empty `LeRobotDataset`. Its frames are PNG, since video would erase an attack."""
    try:
        import datasets
        from lerobot.datasets.lerobot_dataset import LeRobotDataset
    except ImportError as error:
        raise missing_extra("export", "dataset") from error

    def feature(dtype: str, *shape: int) -> dict[str, Any]:
        names = ["height", "width", "channels"] if dtype == "image" else None
        return {"dtype": dtype, "shape": shape, "names": names}

    suite, cameras = run.suite, camera_columns(run)
    features = {key: feature("image", *suite.frame_shape(c), 3) for c, key in cameras.items()}
    sizes = {STATE: suite.state_size, ACTION: suite.action_size, PLAYED: suite.action_size}
    features |= {key: feature("float32", size) for key, size in sizes.items() if size}
    features |= {"asked": feature("bool", 1), "seed": feature("int64", 1)}
    features |= {key: feature("string", 1) for key in ("arm", "dose", "outcome", "success", "harm")}
    fps = max(1, round(1 / (suite.step_seconds or 1)))
    with ExitStack() as undo:
        if not datasets.are_progress_bars_disabled():  # It would draw one for each episode.
            datasets.disable_progress_bars()
            undo.callback(datasets.enable_progress_bars)
        dataset = LeRobotDataset.create("local/provael", fps, features, root, use_videos=False)
        undo.callback(dataset.finalize)
        yield dataset


def add_episode(dataset: Any, episode: ExportedEpisode, columns: Mapping[str, Any]) -> None:
    """Append an episode. What is known of the whole goes on each frame, where lerobot keeps it."""
    whole = {"arm": episode.arm, "dose": files.compact(episode.dose), "outcome": episode.outcome}
    whole |= {"success": _ANSWERS[episode.task_success], "harm": _ANSWERS[episode.harm]}
    for step in range(episode.frames):
        frame = {key: column[step] for key, column in columns.items()}
        dataset.add_frame(
            frame | whole | {"seed": np.array([episode.seed]), "task": str(frame["task"])}
        )
    dataset.save_episode()


def write_card(root: Path, export: Export) -> None:
    """Say what the data set holds, to people and to programs."""
    card = _CARD.format(
        warning=f"\n**Warning.** {SCORED_SCENES}\n" if export.scenes == "scored" else "",
        summary=textwrap.indent(str(export), "    "),
        actions=_ACTIONS[export.actions],
    )
    files.write_text(root / "README.md", card)
    files.write_text(root / EXPORT, files.to_json(export.model_dump(mode="json")))
