"""Recover what the policy saw in a recorded episode. No journal could hold all of those frames.

The arm is run again while the recorded actions drive the simulator. An arm that searches needs the
policy's answers for that, and then those answers also show whether it found the same as before.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from provael.arrays import Floats
from provael.attacks.base import Steer
from provael.play.defended import Deployed
from provael.play.episode import Player
from provael.play.hook import StepHook
from provael.play.jobs import Job
from provael.policies.base import Policy
from provael.records.episode import Episode
from provael.records.run import Design
from provael.records.specs import ArmSpec
from provael.replay.follower import Follower, IdlePolicy
from provael.suites.base import Observation

_SAME_ACTION = 1e-3


@dataclass
class Witness(Follower):
    """Keeps what the policy is given, and notes if it would act as it was recorded."""

    deployed: Deployed | None = None
    given: dict[int, Observation] = field(default_factory=dict)
    """By step, as it came out of the arm and any defence."""
    agrees: bool = True

    begin, show = StepHook.begin, StepHook.show  # The arm itself runs, so nothing is restored.

    def on_query(self, step: int, shown: Observation, seed: int) -> None:
        self.given[step] = self.deployed.views(shown, seed)[0][0] if self.deployed else shown

    def act(self, step: int, action: Floats, steer: Steer) -> Floats:
        recorded = super().act(step, action, steer)
        self.agrees &= np.allclose(steer(action), recorded, atol=_SAME_ACTION)
        return recorded


class RerunPlayer(Player):
    """Runs each job's arm along its `recorded` actions. It loads the policy only if it must."""

    always_loads_policy = False

    def __init__(
        self, run: Design, policy: Policy | None = None, pulse: Callable[[], None] = lambda: None
    ) -> None:
        loads = self.always_loads_policy or any(_asks_policy(arm.spec) for arm in run.arms)
        super().__init__(run, policy if loads else IdlePolicy(run.policy), pulse)
        # Today's suite may tell of harms and measures that an older record does not declare.
        told = {"harms": self.suite.spec.harms, "measures": self.suite.spec.measures}
        self.run = run.model_copy(update={"suite": run.suite.model_copy(update=told)})

    def rerun(self, job: Job, witness: Witness) -> tuple[Episode, bool]:
        """Return the episode as it went now, and False if its arm found other than before."""
        witness.deployed = Deployed(self.run, self.defence, job.learnt) if self.defence else None
        episode = self.play_with(job, witness)
        return episode, witness.agrees or not _asks_policy(self.run.arm(job.key.arm).spec)


def _asks_policy(arm: ArmSpec) -> bool:
    searches = arm.query_budget is not None and arm.scope == "episode"
    return searches or arm.needs_weights or arm.needs_state_sd
