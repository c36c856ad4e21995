"""What is known of each of lerobot's types of policy, and of published checkpoints."""

from dataclasses import dataclass
from typing import Any, Literal

from provael.errors import InputError


@dataclass(frozen=True)
class Family:
    """How a type of policy behaves. The defaults assume the least, and so suit a plug-in."""

    head: Literal["flow", "token"] | None = None
    reads_text: bool = True
    remembers: bool = True
    """Whether an action may depend on more than the observations from which its chunk was made."""
    resizes: bool = False
    """Whether it always scales frames to its own size."""
    adapts: bool = False
    """Whether it pads states and actions and masks absent cameras. Its fine-tunes may then keep
    their base's features, whatever they were trained on."""


_CHUNKED = Family(remembers=False)
_WORDLESS = Family(reads_text=False, remembers=False)
_SCALING = Family(remembers=False, resizes=True)
_FAMILIES = {
    "smolvla": Family("flow", remembers=False, adapts=True),
    "pi0": Family("flow", remembers=False, resizes=True, adapts=True),
    "pi05": Family("flow", remembers=False, resizes=True, adapts=True),
    "pi0_fast": Family("token", remembers=False, resizes=True, adapts=True),
    "tdmpc": Family(reads_text=False),
    **dict.fromkeys(("act", "diffusion", "vqbet"), _WORDLESS),
    **dict.fromkeys(("gaussian_actor", "multi_task_dit"), _CHUNKED),
    **dict.fromkeys(("eo1", "evo1", "fastwam", "molmoact2", "vla_jepa", "wall_x"), _SCALING),
}
_REFUSED = {
    "xvla": "X-VLA, which needs absolute control and a state that no suite here gives",
    **dict.fromkeys(
        ("cosmos3_nano", "cosmos3_edge"),
        "Cosmos 3, whose rotations lerobot's evaluation decodes outside the checkpoint",
    ),
    "lingbot_va": "LingBot-VA, whose cache of video is too large to copy for each query",
    "groot": "GR00T, whose chunk length and statistics are kept where this adapter cannot check "
    "them. Serve it with vla-eval, and use policy=vla_eval",
}
_MEMORY_SETTINGS = (
    "use_relative_actions",
    "per_episode_seed",
    "use_visual_memory",
    "use_proprioceptive_memory",
)
_RESIZE_SETTINGS = ("resize_imgs_with_padding", "resize_shape", "image_resize_shape")

BACKBONE = (".vlm.", ".paligemma.")
"""The names of the vision-language model's weights hold one of these."""
PUBLISHED_SUCCESS = {
    "HuggingFaceVLA/smolvla_libero": {"libero_object": (48, 50)},
    "lerobot/pi05_libero_finetuned_v044": {"libero_object": (27, 30)},
}
"""Clean (successes, episodes) that others have published, by hub id and task suite."""


def family_of(config: Any) -> Family:
    return _FAMILIES.get(config.type, Family())


def check_playable(kind: str, name: str) -> None:
    """Refuse a type that would not get the actions that lerobot's own evaluation gives it."""
    if kind in _REFUSED:
        raise InputError(f"The checkpoint {name} cannot be played: it is {_REFUSED[kind]}.")


def remembers(config: Any) -> bool:
    """Whether a policy so configured must be shown every step of an episode."""
    ensembles = getattr(config, "temporal_ensemble_coeff", None) is not None  # 0 is a plain mean.
    return ensembles or family_of(config).remembers or _any_set(config, _MEMORY_SETTINGS)


def resizes(config: Any) -> bool:
    """Whether a policy so configured takes frames of any size."""
    return family_of(config).resizes or _any_set(config, _RESIZE_SETTINGS)


def _any_set(config: Any, settings: tuple[str, ...]) -> bool:
    return any(getattr(config, setting, None) for setting in settings)
