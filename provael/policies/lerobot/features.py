"""What a checkpoint was really trained to read and emit, and whether a suite can feed it."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from provael.errors import InputError, unknown
from provael.policies.lerobot.families import family_of, resizes
from provael.records.specs import SuiteSpec

STATE, ACTION = "observation.state", "action"
_CAMERAS = {
    "observation.images.image": "main",
    "observation.images.image2": "wrist",
    "observation.images.wrist_image": "wrist",
    "observation.image": "main",
}
_OPENPI_CAMERAS = {
    "observation.images.base_0_rgb": "main",
    "observation.images.left_wrist_0_rgb": "wrist",
}
"""How the pi0 family's slots are fed on LIBERO, where no rename map says otherwise."""


def fit_to_statistics(config: Any, preprocess: Any, postprocess: Any) -> None:
    """Give a fine-tune's state and action the sizes of its data, in place of its base's."""
    if not family_of(config).adapts:
        return
    for key, features, pipeline in (
        (STATE, config.input_features, preprocess),
        (ACTION, config.output_features, postprocess),
    ):
        if key in features and (values := statistics_of(pipeline).get(key)):
            size = max(value.numel() for value in values.values())  # One of them is a count.
            features[key] = replace(features[key], shape=(size,))


def check_statistics(pipeline: Any, keys: Collection[str], name: str) -> None:
    """Refuse what lerobot would pass on as it is: one of `keys` to normalise, but no statistics."""
    for step in _normalisers(pipeline):
        for key, feature in step.features.items():
            mode = step.norm_map.get(feature.type, "IDENTITY")
            exempt = key != ACTION and key not in (step.normalize_observation_keys or [key])
            if key in keys and mode != "IDENTITY" and not exempt and key not in step.stats:
                raise InputError(
                    f"{name} normalises {key} by {mode.value}, but has no statistics for it, only "
                    f"for: {', '.join(step.stats) or 'nothing'}. Save its processors again with "
                    "the data set's statistics under that key, or with IDENTITY in their norm_map "
                    "if it was trained without."
                )


def camera_slots(
    config: Any,
    preprocess: Any,
    named: Mapping[str, str | None],
    suite_keys: Mapping[str, str] | None = {},
) -> dict[str, str]:
    """Say which camera feeds each image of the config. One left out unasked might blind it.

    Args:
        suite_keys: The suite's `camera_keys`. With None the suite is not yet known, and an image
            that nothing else feeds asks for a camera of its own name.
    """
    names = {
        slot: [_short(slot), _short(source_of(slot, preprocess))] for slot in config.image_features
    }
    known = list(dict.fromkeys(name for pair in names.values() for name in pair))
    for name in named:
        if name not in known:
            raise unknown("key of policy.cameras", name, known)
    defaults = _CAMERAS if _renames(preprocess) else _CAMERAS | _OPENPI_CAMERAS
    defaults, slots = defaults | dict(suite_keys or {}), {}
    for slot, (after, before) in names.items():
        source = source_of(slot, preprocess)
        # The name before the rename map comes first, in case the map swaps two names.
        taken = after != before and after in (pair[1] for pair in names.values())
        chosen = {named[name] for name in ({before} if taken else {before, after}) if name in named}
        if len(chosen) > 1:
            raise InputError(f"policy.cameras.{before} and .{after} name one image. Drop one.")
        if not chosen and source not in defaults and not _is_spare(slot, config, preprocess):
            if suite_keys is not None:
                raise InputError(
                    f"The checkpoint expects the camera {source}, which the suite lacks. Say which "
                    f"one feeds it, as in +policy.cameras.{before}=main, or null to leave it out."
                )
            chosen = {before}
        if camera := chosen.pop() if chosen else defaults.get(source):
            slots[slot] = camera
    return slots


def source_of(slot: str, preprocess: Any) -> str:
    """Return the key under which the processors take what the config calls `slot`."""
    return {new: old for old, new in _renames(preprocess).items()}.get(slot, slot)


def check_image_size(config: Any, slots: Collection[str], size: int | None, name: str) -> None:
    """Refuse frames of another size than a policy that cannot scale them was trained on."""
    shapes = {tuple(config.image_features[slot].shape[1:]) for slot in slots}
    if resizes(config) or shapes <= {(size, size)}:
        return
    sides = {side for shape in shapes for side in shape}
    trained = " and ".join(f"{width}x{height}" for height, width in sorted(shapes))
    mend = (
        f"Set suite.image_size={sides.pop()}."
        if len(sides) == 1
        else "A suite draws square frames of one size. If its training data had those, correct "
        "the shapes with policy.overrides.input_features."
    )
    raise InputError(f"{name} reads frames of {trained} pixels, not {size}x{size}. {mend}")


def check_frame_shapes(config: Any, slots: Mapping[str, str], suite: SuiteSpec, name: str) -> None:
    """The same for an environment that chooses the shapes of its own frames."""
    for slot, camera in {}.items() if resizes(config) else slots.items():
        trained, given = tuple(config.image_features[slot].shape[1:]), suite.frame_shape(camera)
        if trained != given:
            raise InputError(
                f"{name} reads frames of {trained[1]}x{trained[0]} pixels, and the {camera} camera "
                f"of {suite.tasks[0].name} gives {given[1]}x{given[0]}. Choose a checkpoint that "
                "was trained on this environment, or set its frames' size in suite.kwargs."
            )


def _is_spare(slot: str, config: Any, preprocess: Any) -> bool:
    """Whether a slot was empty in training: every camera of the data is known to feed another."""
    renames = _renames(preprocess)
    keys = (renames.get(key, key) for key in (*renames, *statistics_of(preprocess)))
    fed = {key for key in keys if key.startswith("observation.image")}
    accounted = bool(fed) and fed <= set(config.image_features) - {slot}
    return "empty_camera" in slot or (family_of(config).adapts and accounted)


def _short(key: str) -> str:
    return key.rpartition(".")[2]


def _renames(pipeline: Any) -> dict[str, str]:
    maps = (getattr(step, "rename_map", {}) for step in pipeline.steps)
    return {old: new for each in maps for old, new in each.items()}


def _normalisers(pipeline: Any) -> list[Any]:
    from lerobot.processor import NormalizerProcessorStep, UnnormalizerProcessorStep

    kinds = (NormalizerProcessorStep, UnnormalizerProcessorStep)
    return [step for step in pipeline.steps if isinstance(step, kinds)]


def statistics_of(pipeline: Any) -> dict[str, dict[str, Any]]:
    """Return each feature's tensors, by names such as `mean`."""
    found: dict[str, dict[str, Any]] = {}
    for step in _normalisers(pipeline):
        for path, tensor in step.state_dict().items():
            key, _, statistic = path.rpartition(".")
            found.setdefault(key, {})[statistic] = tensor
    return found
