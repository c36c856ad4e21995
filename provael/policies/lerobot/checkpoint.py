"""Find a checkpoint, load it, and make sure that its weights really are the ones in use."""

import contextlib
import hashlib
import io
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open

from provael.errors import InputError, missing_extra

_WEIGHTS = "model.safetensors"
_PROCESSORS = ("policy_preprocessor*", "policy_postprocessor*")


@dataclass(frozen=True)
class Checkpoint:
    policy: Any
    preprocess: Any
    postprocess: Any
    revision: str | None
    weights_digest: str
    processors_digest: str


def load(name: str, revision: str | None, device: str, n_action_steps: int | None) -> Checkpoint:
    if find_spec("lerobot") is None:
        raise missing_extra("This policy, on Python 3.12 or later,", "lerobot")
    folder, commit = _fetch(name, revision)
    stored = _stored_tensors(folder / _WEIGHTS, name)
    try:
        with _hushed(), torch.random.fork_rng(devices=[]):
            policy, preprocess, postprocess = _build(folder, device, n_action_steps)
    except Exception as error:  # lerobot, draccus and transformers raise many unrelated types.
        cause = " ".join(str(error).split())
        raise InputError(f"lerobot cannot load the checkpoint {name}: {cause:.400}") from error
    # pi0 answers a failed load with untrained weights, and the others skip missing tensors.
    if lost := [key for key, value in policy.named_parameters() if _sample(value) not in stored]:
        raise InputError(
            f"The weights of {name} did not load: {len(lost)} of the policy's tensors are not in "
            f"its {_WEIGHTS}, such as {lost[0]}."
        )
    processors = [folder / "config.json", *sorted(p for g in _PROCESSORS for p in folder.glob(g))]
    digests = _digest([folder / _WEIGHTS]), _digest(processors)
    return Checkpoint(policy, preprocess, postprocess, commit, *digests)


def _fetch(name: str, revision: str | None) -> tuple[Path, str | None]:
    if (folder := Path(name).expanduser()).is_dir():
        return folder, None
    if folder.is_absolute() or name.startswith(".") or name.count("/") != 1:
        raise InputError(f"The checkpoint {name} is no folder here, and no hub id like OWNER/NAME.")
    from huggingface_hub import snapshot_download

    try:
        with _hushed():
            patterns = ["config.json", _WEIGHTS, *_PROCESSORS]
            folder = Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
    except Exception as error:
        raise InputError(
            f"The checkpoint {name} is no folder here, and the Hugging Face hub did not serve it "
            f"({type(error).__name__}: {str(error).strip().splitlines()[0]:.200}). Check the name "
            "and your log-in, or set policy.checkpoint to a downloaded copy."
        ) from error
    return folder, folder.name


def _build(folder: Path, device: str, n_action_steps: int | None) -> tuple[Any, Any, Any]:
    from lerobot.configs import PreTrainedConfig
    from lerobot.policies.factory import get_policy_class, make_pre_post_processors

    config: Any = PreTrainedConfig.from_pretrained(folder)
    config.device = device
    if n_action_steps and hasattr(config, "n_action_steps"):
        most = getattr(config, "chunk_size", None) or getattr(config, "horizon", n_action_steps)
        most -= config.n_obs_steps - 1
        if n_action_steps > most:
            raise ValueError(f"policy.n_action_steps is {n_action_steps}, but it emits {most}")
        config.n_action_steps = n_action_steps
    policy = get_policy_class(config.type).from_pretrained(folder, config=config)
    preprocess, postprocess = make_pre_post_processors(
        config, str(folder), preprocessor_overrides={"device_processor": {"device": device}}
    )
    return policy.to(device).eval().requires_grad_(False), preprocess, postprocess


def _stored_tensors(path: Path, name: str) -> set[object]:
    try:
        with safe_open(path, framework="pt") as file:
            return {_sample(file.get_tensor(key)) for key in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        state = "truncated or corrupt" if path.exists() else "missing"
        raise InputError(f"The weights file {_WEIGHTS} of {name} is {state}: {error}") from error


def _sample(tensor: torch.Tensor) -> object:
    """Return a tensor's shape and some values, which survive a loader's renaming and narrowing."""
    values = tensor.detach().flatten()[:: max(1, tensor.numel() // 32)]
    return tuple(tensor.shape), repr(values.to("cpu", torch.bfloat16).tolist())


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


@contextlib.contextmanager
def _hushed() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)
