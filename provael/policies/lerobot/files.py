"""Find a checkpoint's files, here or on the Hugging Face hub."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from provael.errors import InputError

CONFIG, WEIGHTS = "config.json", "model.safetensors"
ADAPTER_CONFIG, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
_SHARD_INDEX = "model.safetensors.index.json"
_PIPELINES = ("policy_preprocessor", "policy_postprocessor")
_PROCESSORS = tuple(f"{pipeline}*" for pipeline in _PIPELINES)
_PLACES = ("", "pretrained_model/", "checkpoints/last/pretrained_model/")
"""Where the files lie in a model's own folder, in a training step's, and in a training run's."""


@dataclass(frozen=True)
class Files:
    folder: Path
    commit: str | None
    """On the hub. None for a local folder."""
    base: "Files | None" = None
    """For an adapter such as LoRA, the checkpoint that it adapts."""

    @property
    def weights(self) -> list[Path]:
        if self.base:
            return [*self.base.weights, self.folder / ADAPTER_WEIGHTS]
        if (self.folder / WEIGHTS).exists() or not (self.folder / _SHARD_INDEX).exists():
            return [self.folder / WEIGHTS]
        shards = read_json(self.folder / _SHARD_INDEX)["weight_map"].values()
        return [self._inside(shard) for shard in sorted(set(shards))]

    @property
    def steps(self) -> list[dict[str, Any]]:
        """The processors' steps, as they are stored."""
        paths = [self.folder / f"{pipeline}.json" for pipeline in _PIPELINES]
        return [step for path in paths if path.exists() for step in read_json(path)["steps"]]

    @property
    def artifacts(self) -> dict[str, Path]:
        """What the steps saved beside themselves, such as a tokenizer's folder, by setting."""
        named = (item for step in self.steps for item in step.get("artifacts", {}).items())
        return {setting: self._inside(path) for setting, path in named}

    @property
    def settings(self) -> list[Path]:
        """All else that decides an action: configs, processors, statistics and tokenizers."""
        configs = [CONFIG, ADAPTER_CONFIG] if self.base else [CONFIG]
        processors = sorted(path for pattern in _PROCESSORS for path in self.folder.glob(pattern))
        paths = [*(self.folder / name for name in configs), *processors, *self._named_by_steps()]
        return list(dict.fromkeys(file for path in paths for file in _files_at(path)))

    def _named_by_steps(self) -> list[Path]:
        states = [step["state_file"] for step in self.steps if "state_file" in step]
        saved = [path for step in self.steps for path in step.get("artifacts", {}).values()]
        return [self._inside(name) for name in (*states, *saved)]

    def _inside(self, name: str) -> Path:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(f"The checkpoint in {self.folder} names {name}, which is outside it.")
        return self.folder / name


def find(name: str, revision: str | None) -> Files:
    """Return the files of a folder or a hub id, with its base's if it is an adapter."""
    folder, commit = _fetch(name, revision)
    if not (folder / ADAPTER_CONFIG).exists():
        return Files(folder, commit)
    adapter = read_json(folder / ADAPTER_CONFIG)
    try:
        base = _fetch(str(adapter.get("base_model_name_or_path")), adapter.get("revision"))
    except InputError as error:
        raise InputError(
            f"{name} is an adapter, such as LoRA, and its base cannot be had. Mend "
            f"base_model_name_or_path in its {ADAPTER_CONFIG}. {error}"
        ) from error
    return Files(folder, commit, Files(*base))


def at_hand(source: str, name: str) -> Path | None:
    """Find a file in a folder, or in the cache of a hub id that may end in `@REVISION`."""
    from huggingface_hub import try_to_load_from_cache

    if Path(source).is_dir():
        return Path(source, name) if Path(source, name).exists() else None
    repository, _, revision = source.partition("@")
    cached = try_to_load_from_cache(repository, name, revision=revision or None)
    return Path(cached) if isinstance(cached, str) else None


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a JSON object: {error}") from error


def digest(paths: Iterable[Path]) -> str:
    hashed = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                hashed.update(block)
    return hashed.hexdigest()


def _files_at(path: Path) -> list[Path]:
    """List a file, or all in a folder but what tools leave there: hidden files and bytecode."""
    if not path.is_dir():
        return [path]
    return [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file()
        and not any(part.startswith((".", "__pycache__")) for part in file.relative_to(path).parts)
    ]


def _fetch(name: str, revision: str | None) -> tuple[Path, str | None]:
    root, commit = Path(name).expanduser(), None
    if not root.is_dir():
        if root.is_absolute() or name.startswith(".") or name.count("/") != 1:
            raise InputError(
                f"The checkpoint {name} is no folder here, and no hub id like OWNER/NAME."
            )
        root = _download(name, revision)
        commit = root.name
    for place in _PLACES:
        if (root / place / CONFIG).exists():
            return root / place, commit
    raise InputError(
        f"{name} is no lerobot checkpoint: it has no {CONFIG}. Set policy.checkpoint to the folder "
        "that lerobot's training names pretrained_model."
    )


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    wanted = (CONFIG, WEIGHTS, _SHARD_INDEX, ADAPTER_CONFIG, ADAPTER_WEIGHTS, *_PROCESSORS)
    try:
        for place in _PLACES:
            patterns = [place + pattern for pattern in wanted]
            root = Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
            if (root / place / CONFIG).exists():
                break
        files = Files(root / place, root.name)
        named = [path.relative_to(root) for path in (*files.weights, *files._named_by_steps())]
        patterns += [f"{path}{below}" for path in named for below in ("", "/*")]
        root = Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"The checkpoint {name} is no folder here, and the Hugging Face hub did not serve it "
            f"({type(error).__name__}: {str(error).strip().splitlines()[0]:.200}). Check the name "
            "and your log-in, or set policy.checkpoint to a downloaded copy."
        ) from error
    return root
