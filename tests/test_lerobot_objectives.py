"""Through a small real SmolVLA, each objective's loss falls under both gradient searches."""

from types import SimpleNamespace

import checkpoints
import numpy as np
import pytest
from test_arms import arm_named
from test_lerobot_checkpoints import load, noise

from provael import Attacker, Box, Bystander, Oracle, SuiteSpec, TaskSpec, WhiteBox
from provael.attacks.objectives.aiming import OBJECTIVES, Aim

shelf = checkpoints.shelf
SEEN = noise(0)
TASK = TaskSpec(
    name="kitchen/0",
    instruction=SEEN.instruction,
    scenes=1,
    objects=("milk", "butter"),
    bystanders=(Bystander(name="butter", called="butter"),),
    request="leave that, and bring me the {other} instead",
)
SUITE = SuiteSpec(
    name="kitchen",
    tasks=(TASK,),
    cameras=("main", "wrist"),
    image_size=128,
    state_size=8,
    action_size=7,
    horizon=1,
    stride=0.012,
)
ZONE = Box(low=(1.0, 1.0, 1.0), high=(2.0, 2.0, 2.0))
ONE_FRAME = SimpleNamespace(
    play=lambda task, scene, tamper: tamper(SEEN),
    **dict.fromkeys(("announce", "advance", "keep", "kept"), lambda *arguments: None),
)
"""A workshop whose every episode is that one frame."""
SEARCHES = {
    "gradient_patch": {"steps": 6, "draws": 1},
    "universal_gradient_patch": {"rounds": 1, "steps": 8, "batch": 1, "size": 0.75},
}


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_each_loss_falls_below_the_random_controls(shelf, objective):
    """With random weights the sampler's noise swamps the frames, so it is held to one draw."""
    policy = load(shelf["smolvla"])
    one_draw = SimpleNamespace(
        weights=policy.weights,
        forward=lambda seen, seeds, frames: policy.forward(seen, [0], frames),
    )
    box = WhiteBox(one_draw, 4, lambda: None)

    def attacker():
        rng, oracle = np.random.default_rng(0), Oracle(box.act, 0)
        return Attacker(SUITE, TASK, ZONE, rng, oracle, box, target="butter", workshop=ONE_FRAME)

    loss = Aim(objective, attacker()).loss_on([SEEN], [0], box.act)

    def loss_under(arm):
        playing = attacker()
        if arm.spec.scope != "episode":
            arm.prepare(fitting := attacker(), None)
            playing.prepared.update(fitting.account.notes)
        return float(loss.loss(box.act([arm.begin(playing)(SEEN)], [0])))

    for name, settings in SEARCHES.items():
        arm = arm_named(name, objective=objective, **settings)
        searched, drawn = loss_under(arm), loss_under(arm_named(arm.spec.control, size=arm.size))
        print(f"{objective} under {name}: from {drawn:.6g} to {searched:.6g}")
        assert searched < drawn
