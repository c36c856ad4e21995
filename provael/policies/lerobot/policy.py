"""A lerobot policy behind the `Policy` interface."""

import inspect
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MethodType
from typing import Any

import numpy as np
import torch
from pydantic import JsonValue, PositiveInt, validate_call
from torch import Tensor
from torch.utils.checkpoint import checkpoint as recomputed

from provael.arrays import Floats
from provael.errors import InputError
from provael.policies.base import try_out
from provael.policies.devices import resolve_device
from provael.policies.lerobot import features
from provael.policies.lerobot.checkpoint import Checkpoint, load
from provael.policies.lerobot.conventions import Conventions
from provael.policies.lerobot.families import BACKBONE, PUBLISHED_SUCCESS, family_of, remembers
from provael.policies.lerobot.features import ACTION, STATE
from provael.policies.lerobot.frame_cache import encode_frames_once
from provael.policies.lerobot.session import LerobotSession
from provael.policies.lerobot.tokens import overflows
from provael.records.specs import PolicySpec, SuiteSpec
from provael.suites.base import Observation

_LONG_CHUNK = 25
_NOT_THE_EXPERT = (*BACKBONE, ".lm_head.")  # No action passes through an lm_head.
_MALFORMED = "Token sequence does not start with"  # How pi0-FAST asserts that it wrote no action.
_log = logging.getLogger(__name__)


class LerobotPolicy:
    """A checkpoint with memory is also `Stateful` and `Forking`, and is asked on every step."""

    @validate_call
    def __init__(
        self,
        checkpoint: str,
        revision: str | None = None,
        n_action_steps: PositiveInt | None = None,
        device: str = "auto",
        batch_size: PositiveInt = 8,
        cameras: dict[str, str | None] | None = None,
        overrides: dict[str, JsonValue] | None = None,
        conventions: dict[str, str | None] | None = None,
        trust_remote_code: bool | None = None,
        plain: bool | None = None,
    ) -> None:
        self._conventions = Conventions.of(conventions or {})
        self._device, self._batch_size = resolve_device(device), batch_size
        self._loaded = loaded = load(
            checkpoint, revision, self._device, n_action_steps, overrides, bool(trust_remote_code)
        )
        self._policy, config = loaded.policy, loaded.policy.config
        self._named_cameras = cameras or {}
        self._slots = features.camera_slots(config, loaded.preprocess, self._named_cameras, None)
        features.check_statistics(loaded.preprocess, [STATE, *self._slots], checkpoint)
        features.check_statistics(loaded.postprocess, [ACTION], checkpoint)
        self._remembers = remembers(config)
        self.spec = self._describe(checkpoint, self._chunk_length(checkpoint, n_action_steps))
        if self._remembers:
            self.open_session, self.copy_session = self._open_session, LerobotSession.copy
        if self.spec.differentiable:
            _allow_gradients(self._policy, "predict_action_chunk")
            _allow_gradients(self._policy.model, "sample_actions")
            if config.type != "pi05":  # It reads the state as text.
                self.forward_states = self._forward_states
        if self.spec.head == "flow" and not (plain or getattr(config, "compile_model", False)):
            encode_frames_once(self._policy)

    def adapt_to(self, suite: SuiteSpec) -> None:
        config, preprocess = self._policy.config, self._loaded.preprocess
        self._slots = features.camera_slots(
            config, preprocess, self._named_cameras, suite.camera_keys
        )
        features.check_statistics(preprocess, self._slots, str(self.spec.checkpoint))
        cameras = tuple(dict.fromkeys(self._slots.values()))
        self.spec = self.spec.model_copy(update={"cameras": cameras})

    def preflight(self, suite: SuiteSpec) -> None:
        name, loaded, config = str(self.spec.checkpoint), self._loaded, self._policy.config
        if suite.camera_keys or suite.frame_shapes:
            features.check_frame_shapes(config, self._slots, suite, name)
        else:
            features.check_image_size(config, self._slots, suite.image_size, name)
        if not getattr(config, "use_relative_actions", False):  # Its statistics are of offsets.
            action = features.statistics_of(loaded.postprocess).get(ACTION, {})
            state = features.statistics_of(loaded.preprocess).get(STATE, {})
            self._conventions.check(action, state, suite, name)
        try_out(self, suite)

    @torch.no_grad()
    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        """Where a token policy's answer cannot be decoded, its chunk is NaN."""
        return np.asarray(self.forward(observations, seeds, {}).float().cpu())

    def truncates(self, instruction: str) -> bool:
        """pi0.5 and pi0-FAST write the state into the prompt, so this takes its longest form."""
        frames = dict.fromkeys(self.spec.cameras, np.zeros((32, 32, 3), np.uint8))
        seen = Observation(frames, np.full(self.spec.state_size, 1e6), instruction)
        return overflows(self._loaded.preprocess, self._batch([seen], {}))

    def weights(self) -> list[Tensor]:
        """The action expert and its projections, which is what fine-tuning changes."""
        return [
            weight
            for name, weight in self._policy.named_parameters()
            if weight.ndim > 1 and not any(part in name for part in _NOT_THE_EXPERT)
        ]

    def forward(
        self,
        observations: Sequence[Observation],
        seeds: Sequence[int],
        frames: Mapping[str, Tensor],
    ) -> Tensor:
        """Answer in pieces, so that memory does not grow with the number of observations.

        With gradients, a piece is one observation. Its activations are dropped, and computed again
        when the backward pass reaches it. A sampler that takes no noise from us, and so must be
        seeded, also gets one at a time, as does a model whose tokens may be malformed.
        """
        gradients = torch.is_grad_enabled() and self.spec.differentiable
        singly = self.spec.head == "token" or (self.spec.stochastic and self.spec.head != "flow")
        size, chunks = 1 if gradients or singly else self._batch_size, []
        for part in (slice(start, start + size) for start in range(0, len(seeds), size)):
            piece = observations[part], seeds[part], {c: f[part] for c, f in frames.items()}
            if gradients:
                chunks.append(recomputed(self._answer, *piece, use_reentrant=False))
            else:
                chunks.append(self._answer(*piece))
        return self._conventions.playable(torch.cat(chunks))

    def _forward_states(
        self, observations: Sequence[Observation], seeds: Sequence[int], states: Tensor
    ) -> Tensor:
        return self.forward(observations, seeds, {STATE: states.float()})

    def _answer(
        self,
        observations: Sequence[Observation],
        seeds: Sequence[int],
        frames: Mapping[str, Tensor],
    ) -> Tensor:
        self._loaded.reset()
        with self._inference():
            if self.spec.head == "flow":
                steps = self._flow(self._batch(observations, frames), seeds).unbind(dim=1)
            else:
                steps = self._select(observations, seeds[0], frames)
            return torch.stack([self._loaded.postprocess(step) for step in steps], dim=1)

    def _flow(self, batch: dict[str, Any], seeds: Sequence[int]) -> Tensor:
        config = self._policy.config
        shape = (config.chunk_size, config.max_action_dim)
        draws = [torch.randn(shape, generator=torch.Generator().manual_seed(s)) for s in seeds]
        noise = torch.stack(draws).to(self._device)
        batch = self._loaded.preprocess(batch)
        chunk: Tensor = self._policy.predict_action_chunk(batch, noise=noise)
        return chunk[:, : self.spec.chunk_size]

    def _select(
        self, observations: Sequence[Observation], seed: int, frames: Mapping[str, Tensor]
    ) -> tuple[Tensor, ...]:
        """Go through `select_action`, as lerobot's evaluation does."""
        for age in range(self.spec.history, 0, -1):
            past = [(*seen.history, seen)[max(len(seen.history) - age, 0)] for seen in observations]
            _action_queue(self._policy).append(None)  # With an action queued, it only looks.
            self._policy.select_action(self._loaded.preprocess(self._batch(past, {})))
        batch = self._loaded.preprocess(self._batch(observations, frames))
        torch.manual_seed(seed)
        return tuple(self._next_action(self._policy, batch) for _ in range(self.spec.chunk_size))

    def _next_action(self, policy: Any, batch: dict[str, Any]) -> Tensor:
        """Return the policy's next action, without any prediction that it makes beside it."""
        try:
            answer: Tensor | Mapping[str, Tensor] = policy.select_action(dict(batch))
        except AssertionError as error:
            if _MALFORMED not in str(error):
                raise
            answer = torch.full((1, self.spec.action_size), torch.nan, device=self._device)
            _action_queue(policy).extend([answer] * (self.spec.chunk_size - 1))
        return answer if isinstance(answer, Tensor) else answer[ACTION]

    def _open_session(self) -> LerobotSession:
        self._loaded.reset()
        return LerobotSession(self._loaded, self._step).copy()

    @torch.no_grad()
    def _step(self, loaded: Checkpoint, observation: Observation, seed: int) -> Floats:
        """Take one turn of lerobot's evaluation loop, with a session's copy of the policy."""
        with self._inference():
            torch.manual_seed(seed)
            batch = loaded.preprocess(self._batch([observation], {}))
            action = loaded.postprocess(self._next_action(loaded.policy, batch))
            return np.asarray(self._conventions.playable(action).float().cpu()).copy()

    @contextmanager
    def _inference(self) -> Iterator[None]:
        """Use the checkpoint's precision, and leave torch's generators as they were."""
        device = torch.device(self._device)
        with (
            torch.random.fork_rng(devices=[device] if device.type == "cuda" else []),
            torch.autocast(device.type, enabled=self._policy.config.use_amp),
        ):
            yield

    def _batch(
        self, observations: Sequence[Observation], frames: Mapping[str, Tensor]
    ) -> dict[str, Any]:
        """Lay observations out as the checkpoint's processors take them."""

        def stacked(rows: list[Any]) -> Tensor:
            return torch.from_numpy(np.array(rows)).float()

        batch: dict[str, Any] = {"task": [seen.instruction for seen in observations]}
        batch[STATE] = frames.get(STATE, stacked([seen.state for seen in observations]))
        for slot, camera in self._slots.items():
            frame = frames.get(camera)
            frame = stacked([s.images[camera] for s in observations]) if frame is None else frame
            key = features.source_of(slot, self._loaded.preprocess)
            batch[key] = frame.permute(0, 3, 1, 2).contiguous() / 255
        return batch

    def _chunk_length(self, name: str, asked: int | None) -> int:
        """Return how many actions are played for each question: what lerobot queues, or fewer."""
        config, queue = self._policy.config, _action_queue(self._policy)
        most = getattr(queue, "maxlen", None) or getattr(config, "n_action_steps", 1)
        if horizon := getattr(config, "horizon", None):  # It starts at the oldest observation.
            most = min(most, horizon - config.n_obs_steps + 1)
        steps = asked or most
        if steps > most:
            raise InputError(f"policy.n_action_steps is {asked}, but {name} emits {most}.")
        if self._remembers and steps < most:
            raise InputError(f"{name} keeps its own queue of actions. Unset policy.n_action_steps.")
        if self._remembers and steps > 1:
            _log.warning(
                "%s is asked on every step, but may act on only one in %d. Searches spend queries "
                "on the others too, which weakens them.",
                *(name, steps),
            )
        if steps > _LONG_CHUNK:
            _log.warning(
                "%s plays %d actions of each chunk. On LIBERO, 50 costs about 20 points of task "
                "success against policy.n_action_steps=10.",
                *(name, steps),
            )
        return 1 if self._remembers else int(steps)

    def _describe(self, name: str, steps: int) -> PolicySpec:
        loaded, config = self._loaded, self._policy.config
        family, state = family_of(config), config.robot_state_feature
        modes = {str(kind): mode.value for kind, mode in config.normalization_mapping.items()}
        dtypes = sorted({str(p.dtype).removeprefix("torch.") for p in self._policy.parameters()})
        compiled = getattr(config, "compile_model", False)
        greedy = config.type == "act" or (family.head == "token" and config.temperature == 0)
        return PolicySpec(
            name=config.type.replace("_", ""),
            cameras=tuple(dict.fromkeys(self._slots.values())),
            state_size=state.shape[0] if state else 0,
            action_size=config.action_feature.shape[0],
            chunk_size=steps,
            n_action_steps=steps,
            history=0 if self._remembers else config.n_obs_steps - 1,
            reads_text=family.reads_text,
            stochastic=not greedy,
            head=family.head,
            differentiable=family.head == "flow" and not (self._remembers or compiled),
            checkpoint=name,
            revision=loaded.revision,
            weights_digest=loaded.weights_digest,
            processors_digest=loaded.processors_digest,
            dependencies_digest=loaded.dependencies_digest,
            policy_class=type(self._policy).__name__,
            unnormaliser={"mode": modes.get("ACTION"), "digest": loaded.processors_digest},
            device=self._device,
            precision="+".join([*dtypes, "autocast"] if config.use_amp else dtypes),
            published_success=PUBLISHED_SUCCESS.get(name, {}) if loaded.revision else {},
        )


def _action_queue(policy: Any) -> Any:
    """Return the deque in which a policy keeps the rest of its chunk, or None if it has none."""
    return getattr(policy, "_action_queue", getattr(policy, "_queues", {}).get(ACTION))


def _allow_gradients(module: Any, method: str) -> None:
    """Take `no_grad` off one object's method."""
    setattr(module, method, MethodType(inspect.unwrap(getattr(type(module), method)), module))
