"""Code that a checkpoint brings with it runs only if the user says so."""

from collections.abc import Mapping
from typing import Any

from provael.errors import InputError
from provael.policies.lerobot.files import Files

_LOADS_CODE = {
    "pi0_fast": "action_tokenizer_name",
    "wall_x": "action_tokenizer_path",
    "gaussian_actor": "vision_encoder_name",
}
"""For each type, the setting whose code lerobot 0.6 runs without asking. 0.7 asks for itself."""


def refusal(name: str, what: str) -> InputError:
    """Build the error that asks the user's consent to run `what`."""
    return InputError(
        f"{name} needs to run code that is not lerobot's: {what}. If you have read it and trust "
        "it, set policy.trust_remote_code=true."
    )


def check_runs_no_code(files: Files, config: Any, name: str) -> None:
    """Refuse a checkpoint that lerobot would import code for, before lerobot builds any of it."""
    asks = hasattr(type(config), "trust_remote_code") and config.type != "pi0_fast"
    if not asks and (source := getattr(config, _LOADS_CODE.get(config.type, ""), None)):
        raise refusal(name, f"that of {source}")
    for step in files.steps:
        if _imports_code(step):
            raise refusal(name, f"its processor {step.get('registry_name') or step['class']}")


def _imports_code(step: Mapping[str, Any]) -> bool:
    if "registry_name" not in step:
        return not str(step.get("class", "lerobot.")).startswith("lerobot.")
    by_default = step["registry_name"] == "action_tokenizer_processor"
    return bool(step.get("config", {}).get("trust_remote_code", by_default))
