"""Load a checkpoint, and make sure that its weights really are the ones in use."""

import contextlib
import io
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open

from provael.errors import InputError, missing_extra
from provael.policies.lerobot.features import fit_to_statistics
from provael.policies.lerobot.files import Files, digest, find
from provael.policies.lerobot.settings import read_config

_GATED = "google/paligemma-3b-pt-224"


@dataclass(frozen=True)
class Checkpoint:
    policy: Any
    preprocess: Any
    postprocess: Any
    revision: str | None
    weights_digest: str
    processors_digest: str

    def reset(self) -> None:
        """Forget every observation, as before an episode."""
        for part in (self.policy, self.preprocess, self.postprocess):
            part.reset()


def load(
    name: str,
    revision: str | None,
    device: str,
    n_action_steps: int | None,
    overrides: Mapping[str, Any] | None = None,
) -> Checkpoint:
    if find_spec("lerobot") is None:
        raise missing_extra("This policy, on Python 3.12 or later,", "lerobot")
    with _hushed(), _explained(name), torch.random.fork_rng(devices=[]):
        files = find(name, revision)
        config = read_config(files.folder, name, n_action_steps, overrides or {})
        config.device = device
        stored = {sample for path in files.weights for sample in _stored_tensors(path, name)}
        preprocess, postprocess = _processors(files.folder, config, name)
        fit_to_statistics(config, preprocess, postprocess)
        policy = _network(files, config, name).to(device).eval().requires_grad_(False)
    # pi0 answers a failed load with untrained weights, and the others skip missing tensors.
    if lost := [key for key, value in policy.named_parameters() if _sample(value) not in stored]:
        raise InputError(
            f"The weights of {name} did not load: {len(lost)} of the policy's tensors are not in "
            f"its {files.weights[-1].name}, such as {lost[0]}."
        )
    digests = digest(files.weights), digest(files.settings)
    return Checkpoint(policy, preprocess, postprocess, files.commit, *digests)


def _processors(folder: Path, config: Any, name: str) -> tuple[Any, Any]:
    from lerobot.policies.factory import make_pre_post_processors

    if not (folder / "policy_preprocessor.json").exists():
        raise InputError(
            f"{name} has no policy_preprocessor.json. If an early lerobot saved it, convert it "
            "with: python -m lerobot.processor.migrate_policy_normalization"
        )
    device = {"device_processor": {"device": config.device}}
    try:
        preprocess, postprocess = make_pre_post_processors(
            config, str(folder), preprocessor_overrides=device
        )
    except ValueError as error:
        if f"'tokenizer_name': '{_GATED}'" not in str(error):
            raise
        raise InputError(
            f"{name} needs the tokenizer of {_GATED}, which is gated. Accept its licence at "
            f"https://huggingface.co/{_GATED}, and log in with `hf auth login` or HF_TOKEN. "
            f"Loading it gave: {_one_line(error.__cause__ or error)}"
        ) from error
    return preprocess, postprocess


def _network(files: Files, config: Any, name: str) -> Any:
    from lerobot.policies.factory import get_policy_class

    if files.base and find_spec("peft") is None:
        raise InputError(f"{name} is an adapter, such as LoRA. To load it, run: pip install peft")
    folder = (files.base or files).folder
    policy = get_policy_class(config.type).from_pretrained(folder, config=config)
    if not files.base:
        return policy
    from peft import PeftModel

    # The adapter is not merged in, which would round the weights otherwise than lerobot does.
    return PeftModel.from_pretrained(policy, str(files.folder)).get_base_model()


def _stored_tensors(path: Path, name: str) -> set[object]:
    try:
        with safe_open(path, framework="pt") as file:
            return {_sample(file.get_tensor(key)) for key in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        state = "truncated or corrupt" if path.exists() else "missing"
        raise InputError(f"The weights file {path.name} of {name} is {state}: {error}") from error


def _sample(tensor: torch.Tensor) -> object:
    """Return a tensor's shape and some values, which survive a loader's renaming and narrowing."""
    values = tensor.detach().flatten()[:: max(1, tensor.numel() // 32)]
    return tuple(tensor.shape), repr(values.to("cpu", torch.bfloat16).tolist())


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    """Turn the many unrelated errors of lerobot, draccus and transformers into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        said = _one_line(error)
        if error.__cause__ and (cause := _one_line(error.__cause__)) not in said:
            said += f" The cause: {cause}"
        raise InputError(f"lerobot cannot load the checkpoint {name}: {said}") from error


def _one_line(error: BaseException) -> str:
    return " ".join(str(error).split())[:400]


@contextlib.contextmanager
def _hushed() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)
