"""A checkpoint's config, with the user's overrides."""

import dataclasses
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from provael.errors import InputError, unknown
from provael.policies.lerobot.families import check_playable
from provael.policies.lerobot.files import CONFIG, read_json

_OWN_KEYS = ("device", "n_action_steps", "trust_remote_code")
_IN_PROCESSORS = ("normalization_mapping", "tokenizer_max_length", "use_relative_actions")
"""Settings that the saved processors have copies of, so that overriding one would do nothing."""
_SWITCHED_OFF = {"compile_model": False, "pretrained_backbone_weights": None}
"""Compiling takes minutes, in each worker, and again for each size of batch. A ResNet's first
weights would be downloaded only for the checkpoint's own to replace them."""


def read_config(
    folder: Path, name: str, n_action_steps: int | None, overrides: Mapping[str, Any]
) -> Any:
    """Return lerobot's config object, which checks the overrides as it does its own settings."""
    from lerobot.configs import PreTrainedConfig

    stored = read_json(folder / CONFIG)
    fields = _fields(str(stored.get("type")), name)
    _check_overrides(overrides, fields)
    changes: dict[str, Any] = {key: off for key, off in _SWITCHED_OFF.items() if key in fields}
    changes |= overrides
    steps = {"n_action_steps": n_action_steps} if n_action_steps else {}
    if stored["type"] == "pi0_fast":
        steps = {"n_action_steps": _decoding_length(stored | changes, name, n_action_steps)}
    with tempfile.TemporaryDirectory() as scratch:
        merged = stored | changes | (steps if "n_action_steps" in fields else {})
        (Path(scratch) / CONFIG).write_text(json.dumps(merged))
        return PreTrainedConfig.from_pretrained(scratch)


def _fields(kind: str, name: str) -> list[str]:
    """Name the settings of a type of policy, which may be a plug-in's."""
    import lerobot.policies.factory  # noqa: F401  It registers lerobot's own types.
    from lerobot.configs import PreTrainedConfig
    from lerobot.utils.import_utils import register_third_party_plugins

    check_playable(kind, name)
    register_third_party_plugins()
    if kind not in (known := PreTrainedConfig.get_known_choices()):
        raise InputError(
            f"The checkpoint {name} is of the type {kind!r}, which lerobot does not know. If it is "
            "a plug-in's, install that lerobot_policy_* package, and check that it imports."
        )
    return [field.name for field in dataclasses.fields(known[kind])]


def _check_overrides(overrides: Mapping[str, Any], fields: list[str]) -> None:
    for key in overrides:
        if key in _OWN_KEYS:
            raise InputError(f"Set policy.{key}, not policy.overrides.{key}.")
        if key not in fields:
            raise unknown("key of policy.overrides", key, fields)
        if key in _IN_PROCESSORS:
            raise InputError(
                f"policy.overrides.{key} would not reach the checkpoint's saved processors. Change "
                f"it in a copy of its {CONFIG} and its policy_*processor.json."
            )


def _decoding_length(settings: Mapping[str, Any], name: str, n_action_steps: int | None) -> int:
    """pi0-FAST inverts a cosine transform over `n_action_steps`, but learns it over a chunk."""
    trained, stored = int(settings["chunk_size"]), settings["n_action_steps"]
    if stored != trained and not n_action_steps:
        raise InputError(
            f"{name} was trained on chunks of {trained} actions, and lerobot would decode them as "
            f"{stored}, which changes every action. Set policy.n_action_steps={stored} to decode "
            f"{trained} and play the first {stored}."
        )
    return trained
