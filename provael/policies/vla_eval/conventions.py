"""What a server's `hello` asks for. Each convention is honoured, or refused by name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from provael.arrays import Floats
from provael.errors import InputError, unknown
from provael.policies.vla_eval.wire import PROTOCOL_VERSION, Payload
from provael.suites.base import Observation

_CAMERAS = {"main": "agentview", "wrist": "wrist"}  # Servers count on this order.
_IMAGE, _TEXT, _RAW = "rgb_hwc_uint8", "language", "raw"
_LIBERO_STATE = "eef_pos3_axisangle3_gripper2"
_LIBERO_ACTION = {
    "position": "delta_xyz",
    "rotation": "axis_angle",
    "gripper": "binary_close_positive",
}
_SWITCHES = ("send_wrist_image", "send_state", "quat_no_antipodal")
_FIXED = {"absolute_action": False, "num_steps_wait": 10}
_OF_THE_EXPERIMENT = (
    *("seed", "env_seed", "deterministic_episodes"),
    *("max_steps", "max_episode_steps", "success_mode"),
)
"""Parameters that choose scenes, horizons and scoring. Those are the run's, and not a model's."""


@dataclass(frozen=True)
class Conventions:
    """How to put an observation to one server, and how to read its action."""

    cameras: tuple[str, ...]
    sends_state: bool
    wraps_angle: bool
    """Whether the hand's axis-angle is folded to at most π. The suite's own runs to 2π."""
    snaps_gripper: bool

    def request(self, seen: Observation) -> Payload:
        images = {_CAMERAS[camera]: seen.images[camera] for camera in self.cameras}
        request: Payload = {"images": images, "task_description": seen.instruction}
        if self.sends_state:
            state = request["states"] = np.array(seen.state, float)
            if self.wraps_angle and (angle := np.linalg.norm(state[3:6])) > np.pi:
                state[3:6] *= 1 - 2 * np.pi / angle
        return request

    def playable(self, actions: Floats) -> Floats:
        """Return `actions` as vla-eval's own benchmark would play them. A NaN stays a NaN."""
        actions = np.array(actions)
        if self.snaps_gripper:
            grip = actions[..., -1]
            actions[..., -1] = np.where(np.isfinite(grip), np.where(grip < 0, -1, 1), grip)
        return actions


def negotiate(hello: Payload, overrides: Mapping[str, Any], task_suite: str | None) -> Conventions:
    """Work out the conventions of a server, or raise `InputError` with all that we lack.

    Args:
        hello: The server's.
        overrides: By name, what replaces a parameter or a part's format in it. None drops one.
        task_suite: LIBERO's. On any other suite, states and actions pass as they are.
    """
    if (version := hello.get("protocol_version")) != PROTOCOL_VERSION:
        raise InputError(
            f"The server speaks protocol_version {version}, and provael speaks "
            f"{PROTOCOL_VERSION}. Serve the model with vla-eval 0.8."
        )
    params, inputs, outputs = _asked(hello, overrides)
    libero = task_suite is not None
    conventions = Conventions(
        cameras=("main", "wrist") if params.get("send_wrist_image") else ("main",),
        sends_state=bool(params.get("send_state")),
        wraps_angle=libero and not params.get("quat_no_antipodal"),
        snaps_gripper=libero,
    )
    lacking = [
        *_unmet_params(params, task_suite),
        *_unmet_inputs(inputs, conventions, libero),
        *_unmet_outputs(outputs, libero),
    ]
    if lacking:
        raise InputError(
            f"The server asks for what provael cannot give: {'; '.join(lacking)}. Serve a model "
            "made for this suite. Only if the server misdescribes its model, correct it with "
            "+policy.conventions.NAME=VALUE, or drop a name with null."
        )
    return conventions


def left_to_the_run(hello: Payload, overrides: Mapping[str, Any]) -> list[str]:
    """List the server's wishes about scenes, horizons and scoring, none of which is followed."""
    params, _, _ = _asked(hello, overrides)
    return [f"{name}={value}" for name, value in params.items() if name in _OF_THE_EXPERIMENT]


def _asked(hello: Payload, overrides: Mapping[str, Any]) -> tuple[Payload, Payload, Payload]:
    """Return the parameters, the formats that each input may have, and each output's format."""
    params = dict(hello.get("observation_params") or {})
    inputs = {
        name: part.get("accepts") or [part["format"]]
        for name, part in (hello.get("observation_spec") or {}).items()
    }
    outputs = {name: part["format"] for name, part in (hello.get("action_spec") or {}).items()}
    known = dict.fromkeys([*_SWITCHES, *params, *inputs, *outputs])
    for name, value in overrides.items():
        if name not in known:
            raise unknown("name in policy.conventions", name, known)
        section = next((each for each in (inputs, outputs) if name in each), params)
        if value is None:
            section.pop(name, None)
        else:
            section[name] = [value] if section is inputs else value
    return params, inputs, outputs


def _unmet_params(params: Payload, task_suite: str | None) -> Iterator[str]:
    fixed = _FIXED | {"suite": task_suite}
    for name, value in params.items():
        if name in fixed:
            if value != fixed[name]:
                yield f"{name}={value} (ours is {fixed[name]})"
        elif name in _SWITCHES:
            if value not in (True, False):
                yield f"{name}={value} (neither true nor false)"
        elif name not in _OF_THE_EXPERIMENT:
            yield f"{name}={value} (not known)"


def _unmet_inputs(inputs: Payload, conventions: Conventions, libero: bool) -> Iterator[str]:
    """Servers name their inputs as they like, so each is known by its format."""
    frames = len(conventions.cameras)
    states = {_RAW, _LIBERO_STATE} if libero else {_RAW}
    for name, formats in inputs.items():
        if _IMAGE in formats:
            if (frames := frames - 1) < 0:
                yield f"the image {name} (one is sent, or two under send_wrist_image)"
        elif name in ("state", "states") and states.intersection(formats):
            if not conventions.sends_state:
                yield f"{name} (it is sent only under send_state)"
        elif _TEXT not in formats:
            yield f"the input {name} as {' or '.join(map(str, formats))}"


def _unmet_outputs(outputs: Payload, libero: bool) -> Iterator[str]:
    for name, form in outputs.items():
        ours = _LIBERO_ACTION.get(name, _RAW) if libero else _RAW
        if form not in (ours, _RAW):
            yield f"the action's {name} as {form} (ours is {ours})"
