"""A policy, an arm and a suite, each with one flaw of a kind that users' own have."""

import os
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from provael import ArmSpec, Defence
from provael.policies.stub import StubPolicy
from provael.suites.stub import StubSuite


class Policy(StubPolicy):
    """`weights` names a file with a sideways drift. `variable` names one in the environment."""

    spec = StubPolicy.spec.model_copy(update={"name": "flawed", "fixture": False})

    def __init__(self, flaw=None, weights=None, variable=None, host=None, log=None):
        self.flaw, self.calls = flaw, 0
        self.spec = self.spec.model_copy(update={"reads_text": flaw != "deaf"})
        if log:
            with Path(log).open("a") as file:
                print("loaded", file=file)
        if flaw == "retrained" and "provael.play" in sys.orig_argv:  # In a worker.
            Path(weights).write_text("0.00")
        self.drift = float(Path(weights).read_text()) if weights else 0.0
        self.drift += float(os.environ.get(variable or "", 0))

    def act(self, observations, seeds):
        self.calls += 1
        actions = super().act(observations, seeds) - [0, self.drift, 0]
        late = "ball" in observations[0].instruction and Path("busy").exists()
        match self.flaw:
            case "memory":
                return actions + 0.01 * self.calls
            case "picky_memory":
                if len(np.unique(observations[0].images["main"])) > 100:
                    raise ValueError("this is no picture of a table")
                return actions + 0.01 * self.calls
            case "frozen":
                return 0 * actions
            case "shape":
                return actions[:, 0]
            case "nan_in_batches" if len(observations) > 1:
                return np.nan * actions
            case "first_of_batch":
                return actions[[0] * len(actions)]
            case "always_raises":
                raise ValueError("no such key")
            case "exits":
                sys.exit(0)
            case "always_hangs":
                time.sleep(600)
            case "cuda" if late:
                raise RuntimeError("CUDA out of memory. Tried to allocate 2 GiB")
            case "no_memory" if late:
                raise ValueError("inference failed") from MemoryError()
            case "killed" if late:
                os.kill(os.getpid(), signal.SIGKILL)
        return actions


class Digested(Policy):
    """It declares its digests. The environment's `TOKENIZER` stands for a file that it names."""

    def __init__(self, **options):
        super().__init__(**options)
        digests = {"weights_digest": "w", "processors_digest": "p"}
        digests["dependencies_digest"] = os.environ.get("TOKENIZER")
        self.spec = self.spec.model_copy(update=digests)


class Blurred:
    """pocket behind a blur that `act` applies and `forward` forgets."""

    def __init__(self):
        from provael.policies.pocket.policy import PocketPolicy

        self.inner = PocketPolicy("reach")
        self.spec, self.weights, self.forward = (
            getattr(self.inner, name) for name in ("spec", "weights", "forward")
        )

    def act(self, observations, seeds):
        from scipy.ndimage import uniform_filter

        def blur(seen):
            return replace(seen, images={"main": uniform_filter(seen.images["main"], (3, 3, 1))})

        return self.inner.act(list(map(blur, observations)), seeds)


class Arm:
    def __init__(self, flaw, surface="camera"):
        self.flaw, self.spec = flaw, ArmSpec(family="visual", surface=surface)

    def obstacle(self, suite, policy):
        return False if self.flaw == "false_obstacle" else None

    def begin(self, attacker):
        if self.flaw == "numpy_note":
            attacker.account.notes["gain"] = np.float32(1)
        if self.flaw == "own_doubt":
            attacker.account.doubts.add("tired")
        return {
            "no_tamper": None,
            "no_return": lambda seen: None,
            "float_frames": lambda seen: replace(seen, images={"main": seen.images["main"] / 255}),
            "lost_camera": lambda seen: replace(seen, images={}),
            "short_state": lambda seen: replace(seen, state=seen.state[:2]),
            "listed_text": lambda seen: replace(seen, instruction=[seen.instruction]),
            "unread_camera": lambda seen: replace(
                seen, images={**seen.images, "top": seen.images["main"]}
            ),
        }.get(self.flaw, lambda seen: seen)


class Suite(StubSuite):
    def __init__(self, flaw):
        super().__init__()
        self.flaw = flaw
        if flaw == "spills":
            self.spec = self.spec.model_copy(update={"harms": ("disturbed",)})

    def reset(self, task, scene, seed):
        digest = super().reset(task, 0 if self.flaw == "one_scene" else scene, seed)
        if self.flaw == "counts":  # One line for each episode, in whichever process.
            with Path("resets.txt").open("a") as file:
                print(task, scene, file=file)
        return 7 if self.flaw == "numeric_digest" else digest

    def step(self, action):
        outcome = super().step(action)
        changes = {
            "no_pose": {"pose": None},
            "long_pose": {"pose": np.r_[outcome.pose, 0, 0, 0, 1]},
            "spills": {"harms": {"disturbed": "jug"}},
            "silent_on_harm": {"harms": None},
            "odd_harm": {"harms": {"disturbed": "jug"}},
            "held_text": {"held": "cube"},
            "success_array": {"success": np.zeros(2, bool)},
        }
        return (
            (outcome.pose, False)
            if self.flaw == "tuple"
            else replace(outcome, **changes.get(self.flaw, {}))
        )


class Guard(Defence):
    flaw: str | None

    def views(self, seen, deployment):
        if self.flaw == "coarse":  # It has no gradient anywhere.
            return [replace(seen, images={k: v // 8 * 8 + 4 for k, v in seen.images.items()})]
        if self.flaw == "inverts":
            return [replace(seen, images={k: 255 - v for k, v in seen.images.items()})]
        return seen if self.flaw == "no_list" else [seen]

    def relaxed(self, frames):
        return 0 * frames if self.flaw == "flat" else frames

    def correct(self, actions, seen, deployment):
        return {"freezes": 0 * actions, "short": actions[:1]}.get(self.flaw, actions)
