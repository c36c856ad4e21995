"""Load a checkpoint, and make sure that its weights really are the ones in use."""

import contextlib
import io
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open

from provael.errors import InputError, missing_extra
from provael.policies.lerobot import remote_code
from provael.policies.lerobot.families import family_of
from provael.policies.lerobot.features import fit_to_statistics
from provael.policies.lerobot.files import CONFIG, Files, at_hand, digest, find
from provael.policies.lerobot.settings import read_config

_GATED = "google/paligemma-3b-pt-224"
_TOKENIZER_FILES = {
    "tokenizer_name": ["tokenizer.json", "tokenizer_config.json"],
    "action_tokenizer_name": ["tokenizer.json", "processor_config.json"],
}
"""By the setting of a processor's step that names their folder or hub id."""


@dataclass(frozen=True)
class Checkpoint:
    policy: Any
    preprocess: Any
    postprocess: Any
    revision: str | None
    weights_digest: str
    processors_digest: str
    dependencies_digest: str | None = None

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
    trust_remote_code: bool = False,
) -> Checkpoint:
    """Load a folder or a hub id on `device`, or raise `InputError` with the cause."""
    if find_spec("lerobot") is None:
        raise missing_extra("This policy, on Python 3.12 or later,", "lerobot")
    with _hushed(), _explained(name), torch.random.fork_rng(devices=[]):
        files = find(name, revision)
        config = read_config(files.folder, name, n_action_steps, overrides or {})
        if not trust_remote_code:
            remote_code.check_runs_no_code(files, config, name)
        config.device, config.trust_remote_code = device, trust_remote_code
        stored = {sample for path in files.weights for sample in _stored_tensors(path, name)}
        preprocess, postprocess = _processors(files, config, name)
        fit_to_statistics(config, preprocess, postprocess)
        policy = _network(files, config, name).to(device).eval().requires_grad_(False)
        _anchor_relative_actions(policy, preprocess)
        digests = digest(files.weights), digest(files.settings)
        outside = _dependencies(files, config)
    # pi0 answers a failed load with untrained weights, and the others skip missing tensors.
    # A ResNet also keeps what it learnt in buffers.
    resnet = hasattr(config, "pretrained_backbone_weights")
    tensors = policy.state_dict().items() if resnet else policy.named_parameters()
    if lost := [key for key, value in tensors if _sample(value) not in stored]:
        raise InputError(
            f"The weights of {name} did not load: {len(lost)} of the policy's tensors are not in "
            f"its {files.weights[-1].name}, such as {lost[0]}."
        )
    borrowed = digest(outside) if outside else None
    return Checkpoint(policy, preprocess, postprocess, files.commit, *digests, borrowed)


def _processors(files: Files, config: Any, name: str) -> tuple[Any, Any]:
    from lerobot.policies.factory import make_pre_post_processors

    if not (files.folder / "policy_preprocessor.json").exists():
        raise InputError(
            f"{name} has no policy_preprocessor.json. If an early lerobot saved it, convert it "
            "with: python -m lerobot.processor.migrate_policy_normalization"
        )
    steps = {"device_processor": {"device": config.device}}
    saved = {setting: str(path) for setting, path in files.artifacts.items()}
    if config.type == "pi0_fast" and saved.keys() >= {"tokenizer_name", "action_tokenizer_name"}:
        # lerobot would fetch these again by name, though the checkpoint holds copies.
        config.text_tokenizer_name = saved["tokenizer_name"]
        config.action_tokenizer_name = saved["action_tokenizer_name"]
        steps["action_tokenizer_processor"] = {"paligemma_tokenizer_name": saved["tokenizer_name"]}
    try:
        preprocess, postprocess = make_pre_post_processors(
            config, str(files.folder), preprocessor_overrides=steps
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
    from lerobot.policies.pretrained import PreTrainedPolicy

    if files.base and find_spec("peft") is None:
        raise InputError(f"{name} is an adapter, such as LoRA. To load it, run: pip install peft")
    whole, kind = files.base or files, get_policy_class(config.type)
    # The pi0 family's own loader reads a single file. Their base class reads shards.
    loader = PreTrainedPolicy if len(whole.weights) > 1 and family_of(config).adapts else kind
    policy = loader.from_pretrained.__func__(kind, whole.folder, config=config)
    if not files.base:
        return policy
    from peft import PeftModel

    # The adapter is not merged in, which would round the weights otherwise than lerobot does.
    return PeftModel.from_pretrained(policy, str(files.folder)).get_base_model()


def _anchor_relative_actions(policy: Any, preprocess: Any) -> None:
    """From 0.7, lerobot's evaluation adds all of a chunk to the state that it was made from."""
    from lerobot import processor

    if bind := getattr(processor, "bind_relative_anchor", None):
        bind(policy, preprocess)


def _dependencies(files: Files, config: Any) -> list[Path]:
    """Return the files that lerobot read from outside the checkpoint, by a name that it holds.

    They are the config of SmolVLA's backbone, and the tokenizers that lerobot 0.6 did not save.
    """
    named = [(config.vlm_model_name, [CONFIG])] if config.type == "smolvla" else []
    for step in files.steps:
        named += [
            (source, _TOKENIZER_FILES[setting])
            for setting, source in step.get("config", {}).items()
            if setting in _TOKENIZER_FILES and source and setting not in step.get("artifacts", {})
        ]
    found = (at_hand(source, name) for source, names in named for name in names)
    return [path for path in found if path]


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
        if "trust_remote_code" in f"{error} {error.__cause__}":
            raise remote_code.refusal(name, f"lerobot says: {said}") from error
        if version("lerobot").startswith("0.6."):
            said += " If lerobot 0.7 saved it, run: pip install --upgrade 'lerobot<0.8'"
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
