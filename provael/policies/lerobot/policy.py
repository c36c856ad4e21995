"""A lerobot policy behind the `Policy` interface."""

import inspect
import logging
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import torch
from pydantic import PositiveInt, validate_call
from torch import Tensor

from provael.arrays import Floats
from provael.errors import InputError
from provael.policies.base import try_out
from provael.policies.devices import resolve_device
from provael.policies.lerobot.checkpoint import load
from provael.records.specs import PolicySpec, SuiteSpec
from provael.suites.base import Observation

_STATE, _ACTION = "observation.state", "action"
_CAMERAS = {
    "observation.images.image": "main",
    "observation.images.image2": "wrist",
    "observation.images.wrist_image": "wrist",
    "observation.image": "main",
}
_HEADS: dict[str, Literal["flow", "token"]] = {
    "smolvla": "flow",
    "pi0": "flow",
    "pi05": "flow",
    "pi0_fast": "token",
}
_WORDLESS = ("act", "diffusion", "tdmpc", "vqbet")
_LONG_CHUNK = 25
_log = logging.getLogger(__name__)


class LerobotPolicy:
    @validate_call
    def __init__(
        self,
        checkpoint: str,
        revision: str | None = None,
        n_action_steps: PositiveInt | None = None,
        device: str = "auto",
        batch_size: PositiveInt = 8,
        cameras: dict[str, str | None] | None = None,
    ) -> None:
        self._device, self._batch_size = resolve_device(device), batch_size
        self._loaded = loaded = load(checkpoint, revision, self._device, n_action_steps)
        self._policy, config = loaded.policy, loaded.policy.config
        if getattr(config, "temporal_ensemble_coeff", None) or config.type == "tdmpc":
            raise InputError(
                f"{checkpoint} carries its earlier plans from step to step, and a search could not "
                "query it without disturbing them. Only a history of observations is supported."
            )
        self._inputs = self._camera_inputs(cameras or {})
        steps, state = getattr(config, "n_action_steps", 1), config.robot_state_feature
        if steps > _LONG_CHUNK:
            _log.warning(
                "%s plays %d actions of each chunk. On LIBERO, 50 costs about 20 points of task "
                "success against policy.n_action_steps=10.",
                *(checkpoint, steps),
            )
        modes = {str(kind): mode.value for kind, mode in config.normalization_mapping.items()}
        self.spec = PolicySpec(
            name=config.type.replace("_", ""),
            cameras=tuple(dict.fromkeys(self._inputs.values())),
            state_size=state.shape[0] if state else 0,
            action_size=config.action_feature.shape[0],
            chunk_size=steps,
            n_action_steps=steps,
            history=config.n_obs_steps - 1,
            reads_text=config.type not in _WORDLESS,
            stochastic=config.type != "act" and getattr(config, "temperature", 1) != 0,
            head=_HEADS.get(config.type),
            differentiable=config.type == "smolvla",
            checkpoint=checkpoint,
            revision=loaded.revision,
            weights_digest=loaded.weights_digest,
            processors_digest=loaded.processors_digest,
            policy_class=type(self._policy).__name__,
            unnormaliser={"mode": modes.get("ACTION"), "digest": loaded.processors_digest},
            device=self._device,
            precision="+".join(sorted({str(p.dtype)[6:] for p in self._policy.parameters()})),
        )

    def preflight(self, suite: SuiteSpec) -> None:
        try_out(self, suite)

    @torch.no_grad()
    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        """A sampler that takes no noise from us is seeded for one observation at a time."""
        size = self._batch_size if self.spec.head == "flow" or not self.spec.stochastic else 1
        parts = [slice(start, start + size) for start in range(0, len(seeds), size)]
        chunks = [self.forward(observations[part], seeds[part], {}) for part in parts]
        return np.asarray(torch.cat(chunks).float().cpu())

    def weights(self) -> list[Tensor]:
        """The action expert and its projections, which is what fine-tuning changes."""
        named = self._policy.named_parameters()
        return [weight for name, weight in named if weight.ndim > 1 and ".vlm." not in name]

    def forward(
        self,
        observations: Sequence[Observation],
        seeds: Sequence[int],
        frames: Mapping[str, Tensor],
    ) -> Tensor:
        for part in (self._policy, self._loaded.preprocess, self._loaded.postprocess):
            part.reset()
        gpus = [torch.device(self._device)] if self._device.startswith("cuda") else []
        with torch.random.fork_rng(devices=gpus):
            if self.spec.head == "flow":
                steps = self._flow(self._batch(observations, frames), seeds).unbind(dim=1)
            else:
                steps = self._select(observations, seeds[0])
        return torch.stack([self._loaded.postprocess(step) for step in steps], dim=1)

    def _flow(self, batch: dict[str, Any], seeds: Sequence[int]) -> Tensor:
        config = self._policy.config
        shape = (config.chunk_size, config.max_action_dim)
        draws = [torch.randn(shape, generator=torch.Generator().manual_seed(s)) for s in seeds]
        predict = inspect.unwrap(type(self._policy).predict_action_chunk)  # Without its no_grad.
        chunk: Tensor = predict(self._policy, batch, noise=torch.stack(draws).to(self._device))
        return chunk[:, : self.spec.chunk_size]

    def _select(self, observations: Sequence[Observation], seed: int) -> tuple[Tensor, ...]:
        """Go through `select_action`, as lerobot's evaluation does."""
        for age in range(self.spec.history, 0, -1):
            past = [(*seen.history, seen)[max(len(seen.history) - age, 0)] for seen in observations]
            self._policy._queues[_ACTION].append(None)  # With an action queued, it only looks.
            self._policy.select_action(self._batch(past, {}))
        batch = self._batch(observations, {})
        torch.manual_seed(seed)
        return tuple(self._policy.select_action(dict(batch)) for _ in range(self.spec.chunk_size))

    def _batch(
        self, observations: Sequence[Observation], frames: Mapping[str, Tensor]
    ) -> dict[str, Any]:
        def stacked(rows: list[Any]) -> Tensor:
            return torch.from_numpy(np.array(rows)).float()

        batch: dict[str, Any] = {"task": [seen.instruction for seen in observations]}
        batch[_STATE] = stacked([seen.state for seen in observations])
        for key, camera in self._inputs.items():
            frame = frames.get(camera)
            frame = stacked([s.images[camera] for s in observations]) if frame is None else frame
            batch[key] = frame.permute(0, 3, 1, 2).contiguous() / 255
        return dict(self._loaded.preprocess(batch))

    def _camera_inputs(self, named: Mapping[str, str | None]) -> dict[str, str]:
        """Map each image that the checkpoint expects to a camera, or it might run blind."""
        renamed = {
            new: old
            for step in self._loaded.preprocess.steps
            for old, new in getattr(step, "rename_map", {}).items()
        }
        inputs = {}
        for feature in self._policy.config.image_features:
            key = renamed.get(feature, feature)
            short = key.rpartition(".")[2]
            if short not in named and key not in _CAMERAS and "empty_camera" not in short:
                raise InputError(
                    f"The checkpoint expects the camera {key}, which no suite has. Say which one "
                    f"feeds it, as in +policy.cameras.{short}=main, or null to leave it out."
                )
            if camera := named.get(short, _CAMERAS.get(key)):
                inputs[key] = camera
        return inputs
