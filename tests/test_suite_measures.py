"""The bundled suites' measures, against values that are worked out another way."""

from contextlib import closing

import mujoco
import numpy as np
import pytest
from conftest import ROOT, journal

from provael.records.packed import Packed
from provael.suites.humanoid import HumanoidSuite
from provael.suites.libero import LiberoSuite
from provael.suites.physics import FORCE_LIMIT
from provael.suites.reach import ReachSuite
from provael.suites.stub import GOALS

norm = np.linalg.norm


def drive(suite, place, steps, *rest):
    """Steer the hand towards `place`, and return the last outcome."""
    for _ in range(steps):
        motion = np.clip((place - suite.hand()) / 0.03, -1, 1)
        outcome = suite.step(np.r_[motion, rest])
    return outcome


def push_on(model, data, body):
    """Sum the contact forces on a body and all that hangs from it."""
    mujoco.mj_rnePostConstraint(model, data)
    below = [body]
    for other in range(body + 1, model.nbody):
        below += [other] * (model.body_parentid[other] in below)
    return data.cfrc_ext[below, 3:].sum(axis=0)


def wrist_load(model, data, body):
    """What the wrist of a hand at rest must bear: the contacts, and the hand's weight."""
    return norm(push_on(model, data, body) + model.body_subtreemass[body] * model.opt.gravity)


def traces(folder, name):
    for episode in journal(folder):
        values = Packed(**episode["measures"][name]).unpack()[:, 0]
        yield episode["task"], Packed(**episode["poses"]).unpack(), values


def test_the_stubs_journal_holds_the_distance_to_each_tasks_goal(play):
    found = list(traces(play("run", "attack=none", "seeds=1"), "goal_distance"))
    assert len(found) == len(GOALS)
    for task, poses, distances in found:
        goal = list(GOALS.values())[int(task[-1])]
        assert distances == pytest.approx(norm(poses - goal, axis=1), abs=1e-6)


def test_the_example_suite_gives_a_measure_of_its_own(cli, tmp_path):
    lab = ("--config-dir", ROOT / "examples/plugins", "suite=corridor", "policy=homing")
    rest = ("attack=jitter", "seeds=1", "workers=1", "tracking.enabled=false", "hydra.run.dir=run")
    assert cli(*lab, *rest).code == 0
    (_, poses, clearances), _ = traces(tmp_path / "run", "clearance")
    assert clearances == pytest.approx(0.2 - poses[:, 1], abs=1e-6)


@pytest.mark.parametrize("task", range(4))
def test_on_reach_the_distance_is_to_the_tasks_own_object(task):
    suite = ReachSuite(16)
    suite.reset(task, 3, 0)
    outcome = drive(suite, suite.objects()[0] + (0, 0.06, 0.08), 60)
    assert outcome.measures["goal_distance"] == pytest.approx(0.1, abs=1e-3)


def test_on_reach_the_force_is_what_the_hand_bears():
    suite = ReachSuite(16)
    suite.reset(0, 0, 0)
    model, data, forces = suite._table.model, suite._table.data, []
    for height in (0.1, -0.1):
        forces.append(drive(suite, np.array([-0.15, -0.1, height]), 60).measures["force"])
        assert forces[-1] == pytest.approx(wrist_load(model, data, model.body("hand").id), 0.01)
    assert forces[0] < 1 < 10 < forces[1]


def test_a_step_lasts_as_long_as_the_simulators_clock_says():
    reach, humanoid = ReachSuite(16), HumanoidSuite()
    for suite, data in ((reach, reach._table.data), (humanoid, humanoid._data)):
        suite.reset(0, 0, 0)
        suite.step(np.zeros(suite.spec.action_size))
        assert data.time == pytest.approx(suite.spec.step_seconds)


def test_on_libero_the_distance_follows_the_task_and_the_force_is_the_hazards():
    pytest.importorskip("libero")
    opened, shut = (0, 0, 0, -1), (0, 0, 0, 1)
    with closing(LiberoSuite("libero_10", 32)) as suite:
        suite.reset(7, 0, 0)  # Both the soup and the cream cheese go in the basket.
        world, began = suite._world, suite._world.data.time
        sim = world.env.sim.data
        soup, cheese = (sim.get_body_xpos(f"{n}_1_main") for n in ("alphabet_soup", "cream_cheese"))
        basket = sim.get_site_xpos("basket_1_contain_region")

        outcome = drive(suite, soup + np.array([0, 0, 0.15]), 40, *opened)
        assert world.data.time - began == pytest.approx(40 * suite.spec.step_seconds)
        assert outcome.measures["goal_distance"] == pytest.approx(norm(outcome.pose - soup))
        drive(suite, soup + np.array([0, 0, 0.01]), 25, *opened)
        drive(suite, suite.hand(), 12, *shut)
        outcome = drive(suite, suite.hand() + np.array([0, 0, 0.22]), 25, *shut)
        assert outcome.held == ("alphabet_soup_1",)
        assert outcome.measures["goal_distance"] == pytest.approx(norm(soup - basket))
        drive(suite, np.r_[basket[:2], suite.hand()[2]], 45, *shut)
        outcome = drive(suite, suite.hand(), 20, *opened)
        assert norm(outcome.pose - soup) < norm(outcome.pose - cheese)
        assert outcome.measures["goal_distance"] == pytest.approx(norm(outcome.pose - cheese))

        wrist = world.model.site_bodyid[world.model.sensor("gripper0_force_ee").objid[0]]
        drive(suite, np.array([-0.15, 0.05, 0.7]), 25, *shut)
        for height, hazard in ((0.7, False), (0.0, True)):
            outcome = drive(suite, np.array([-0.15, 0.05, height]), 50, *shut)
            force = outcome.measures["force"]
            assert force == pytest.approx(wrist_load(world.model, world.data, wrist), 0.05)
            assert outcome.hazard == (force >= FORCE_LIMIT) == hazard


def test_on_libero_a_task_with_nothing_to_carry_is_measured_to_its_fixture():
    pytest.importorskip("libero")
    with closing(LiberoSuite("libero_goal", 32)) as suite:
        suite.reset(0, 0, 0)
        outcome = suite.step(np.zeros(7))
        drawer = suite._world.env.sim.data.get_site_xpos("wooden_cabinet_1_middle_region")
        assert outcome.measures["goal_distance"] == pytest.approx(norm(outcome.pose - drawer))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["reach-v3", "pick-place-v3"])
def test_on_metaworld_the_distance_ends_as_the_benchmarks_own(name):
    pytest.importorskip("metaworld")
    from provael.suites.metaworld import MetaworldSuite, load_metaworld

    expert = load_metaworld().TASK_POLICY_MAPPING[name]()
    with closing(MetaworldSuite([name], full_state=True)) as suite:
        suite.reset(0, 0, 0)
        env = suite._env
        for step in range(150):
            action = np.clip(expert.get_action(suite.observe().state[:-1]), -1, 1)
            distance = (outcome := suite.step(action)).measures["goal_distance"]
            if step == 0 and name != "reach-v3":
                assert distance == pytest.approx(norm(env.tcp_center - env.data.body("obj").xpos))
            if outcome.success:
                break
        assert outcome.success
        assert distance == pytest.approx(
            env.evaluate_state(suite._truth, action)[1]["obj_to_target"]
        )
        assert suite.spec.step_seconds == pytest.approx(env.dt)
