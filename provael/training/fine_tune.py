"""Fine-tune a pocket checkpoint on data sets that `provael export` wrote."""

import hashlib
import io
import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from PIL import Image as Pillow
from torch import Tensor, nn

from provael.arrays import Floats
from provael.errors import InputError
from provael.policies.pocket.frames import shrink
from provael.policies.pocket.network import PocketNetwork, Shape
from provael.policies.pocket.policy import load_checkpoint
from provael.records import files
from provael.records.export import ACTION, EXPORT, PLAYED, SCORED_SCENES, STATE, Export
from provael.training.fit import Batch, Report, flow_loss, optimise
from provael.training.recipes import RECIPES, FineTuning

Rows = NDArray[np.int64]
_MOST_DRIFT = 0.5
"""How far the robot may be from where the labels lead, in full actions' worth: 6 mm."""
_log = logging.getLogger(__name__)


class Tuned(nn.Module):
    """The network with the flow's loss alone. Its text encoder is frozen, to keep its wordings."""

    def __init__(self, network: PocketNetwork) -> None:
        super().__init__()
        self.network = network.train()

    def forward(self, batch: Batch, rng: np.random.Generator) -> dict[str, Tensor]:
        features = self.network.see(batch["frames"].float())
        context = self.network.condition(features, batch["state"], batch["text"])
        return {"flow": flow_loss(self.network, context, batch)}


def fine_tune(
    suite: str,
    checkpoint: str,
    folders: Sequence[Path],
    settings: FineTuning,
    root: Path,
    out: Path | None,
    report: Report,
) -> Path:
    """Train on all the frames of `folders` alike, and return the new checkpoint's file.

    The same inputs get the same folder in `root`, and so resume.
    """
    if out and out.exists():
        raise InputError(f"{out} exists, and fine-tuning overwrites nothing. Name a new file.")
    network, path = load_checkpoint(checkpoint)
    exports = [_checked_export(folder, suite, network.shape) for folder in folders]
    inputs = [path, *(file for folder in folders for file in _data_files(folder))]
    digests = [hashlib.sha256(file.read_bytes()).hexdigest() for file in inputs]
    work = root / f"{suite}-tuned-{files.digest_of([digests, asdict(settings)])[:12]}"
    out = out or work / f"{suite}.safetensors"
    if out.exists():
        return out
    try:
        work.mkdir(parents=True, exist_ok=True)
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write the checkpoint: {error}") from error
    parts = [_samples(f, export, network) for f, export in zip(folders, exports, strict=True)]
    data = {key: torch.cat([part[key] for part in parts]) for key in parts[0]}
    recipe = replace(
        RECIPES[suite],
        steps=settings.steps,
        batch_size=settings.batch_size,
        learning_rate=settings.learning_rate,
    )
    optimise(Tuned(network), recipe, data, settings.seed, work / "snapshot.pt", report)
    network.eval().save(out)
    return out


def _checked_export(folder: Path, suite: str, shape: Shape) -> Export:
    if not (folder / EXPORT).is_file():
        raise InputError(f"{folder} is no data set that provael export wrote: it has no {EXPORT}.")
    export = files.load(Export, folder / EXPORT)
    if export.suite != suite:
        raise InputError(f"{folder} is a data set of {export.suite}, and not of {suite}.")
    if missing := [camera for camera in shape.cameras if camera not in export.cameras]:
        raise InputError(f"The checkpoint reads the camera {missing[0]}, which {folder} lacks.")
    if export.scenes == "scored":
        _log.warning("%s: %s", folder, SCORED_SCENES)
    if export.actions == "played" and any(e.task_success is False for e in export.episodes):
        _log.warning("%s has failures with their played actions, which teach them.", folder)
    return export


def _data_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("data/*/*.parquet"))


def _samples(folder: Path, export: Export, network: PocketNetwork) -> Batch:
    """Give each frame the chunk of labels that begins at it."""
    try:
        table = pd.concat(map(pd.read_parquet, _data_files(folder)))
        tasks = pd.read_parquet(folder / "meta/tasks.parquet").sort_values("task_index").index
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the data set in {folder}: {error}") from error
    if len(table) != (frames := sum(episode.frames for episode in export.episodes)):
        raise InputError(f"{folder} holds {len(table)} frames, and its {EXPORT} says {frames}.")
    shape = network.shape
    states, labels, played = (np.stack(table[key].tolist()) for key in (STATE, ACTION, PLAYED))
    if (states.shape[1], labels.shape[1]) != (shape.state_size, shape.action_size):
        raise InputError(f"The checkpoint's states and actions differ in size from {folder}'s.")
    ahead, valid = chunks(table["episode_index"].to_numpy(), labels - played, shape.chunk_size)
    if export.actions == "clean":  # Up to the next query, these are one answer to one frame.
        asked = table["asked"].to_numpy()
        inside = ahead - ahead[:, :1] == np.arange(shape.chunk_size)
        valid |= asked[:, None] & inside & (asked[ahead].cumsum(axis=1) == 1)
    views = [
        [shrink(np.asarray(Pillow.open(io.BytesIO(png["bytes"]))), shape.image_size) for png in row]
        for row in table[[export.cameras[camera] for camera in shape.cameras]].to_numpy()
    ]
    with torch.no_grad():
        texts = network.text(list(tasks))
    arrays = {"frames": np.array(views), "state": states, "actions": labels[ahead], "valid": valid}
    batch = {key: torch.from_numpy(array) for key, array in arrays.items()}
    return batch | {"text": texts[table["task_index"].tolist()]}


def chunks(episodes: Rows, departures: Floats, size: int) -> tuple[Rows, NDArray[np.bool]]:
    """Return the rows of each frame's chunk, and which of them are valid labels for that frame.

    A later label answers the state that the robot really came to. It continues the frame's chunk
    only while that is about where the labels before it would have led.

    Args:
        episodes: The (frames,) index of each frame's episode.
        departures: The (frames, action_size) labels less the played actions.
    """
    wanted = np.arange(len(episodes))[:, None] + np.arange(size)
    ahead = wanted.clip(max=len(episodes) - 1)
    drift = np.abs(departures[ahead].cumsum(axis=1) - departures[ahead]).max(axis=2)
    within = (ahead == wanted) & (episodes[ahead] == episodes[:, None])
    return ahead, np.logical_and.accumulate(within & (drift <= _MOST_DRIFT), axis=1)
