"""Meta-World's own scripted experts."""

import warnings
from collections.abc import Sequence

import numpy as np

from provael.arrays import Floats
from provael.records.specs import PolicySpec
from provael.suites.base import Observation
from provael.suites.metaworld import FULL_STATE_SIZE, load_metaworld


class MetaworldExpert:
    """Scripts that read the objects' true places from the state, and the task from its end."""

    spec = PolicySpec(
        name="expert",
        cameras=(),
        state_size=FULL_STATE_SIZE,
        action_size=4,
        chunk_size=1,
        n_action_steps=1,
        reads_text=False,
        fixture=True,
        device="cpu",
        precision="fp64",
    )

    def __init__(self) -> None:
        catalogue = load_metaworld()
        experts = catalogue.TASK_POLICY_MAPPING
        self._experts = {
            number: experts[name] for name, number in catalogue.TASK_NAME_TO_ID.items()
        }

    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        with warnings.catch_warnings(action="ignore"):  # Of actions that the suite will clip.
            actions = [
                self._experts[round(seen.state[-1])]().get_action(seen.state[:-1].copy())
                for seen in observations
            ]
        return np.asarray(np.clip(actions, -1.0, 1.0)[:, None])
