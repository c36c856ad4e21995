"""One LIBERO task's simulator, with fast resets and frames rendered on demand.

Import this module only after `bootstrap.load_libero`.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import mujoco
import numpy as np
from libero.libero.envs import OffScreenRenderEnv

from provael.arrays import Floats, Image
from provael.records.changes import SceneChange
from provael.suites import looks, physics
from provael.suites.bystanders import Bystanders
from provael.suites.libero import decoy, objects
from provael.suites.libero.bootstrap import quiet
from provael.suites.libero.contacts import Contacts
from provael.suites.libero.control import SUBSTEPS, Servo
from provael.suites.libero.goal import Goal
from provael.suites.libero.landmarks import Landmarks
from provael.suites.libero.painter import Painter
from provael.suites.placing import Placing

CAMERAS = {"main": "agentview", "wrist": "robot0_eye_in_hand"}
_SETTLE_STEPS = 10
_ARM_JOINTS = 7
_IDLE = np.array([0, 0, 0, 0, 0, 0, -1.0])
_MUTATED_BY_EPISODES = ("body_pos", "body_quat", "site_pos", "site_rgba", "geom_group")
_PARKED, _UNDRAWN = (0.0, 0.0, -5.0), 5


class World:
    """Plays a task exactly as a newly made `lerobot.envs.libero.LiberoEnv` would.

    robosuite samples its sensors inside a step, a substep before the end. At that moment we keep
    the robot's state and each camera's draw list, and rasterise the lists only if asked.
    """

    def __init__(self, bddl_file: Path, image_size: int) -> None:
        movables = objects.movable_objects(bddl_file)
        with quiet(), _global_seed(0), decoy.with_copy_of(movables[0]):
            self._wrapper = OffScreenRenderEnv(
                bddl_file_name=str(bddl_file), use_camera_obs=False, hard_reset=False
            )
        self.env = self._wrapper.env
        self.env._observables.clear()
        # LIBERO appends its drawer and stove samplers anew with each rebuild of the model, and they
        # draw before fixtures are placed. lerobot's first episode follows three builds.
        self.env.object_property_initializers *= 3
        self.model: mujoco.MjModel = self.env.sim.model._model
        self.data: mujoco.MjData = self.env.sim.data._data
        # For its viewer, MuJoCo would clear a flag for each box round a triangle in every substep.
        self.model.vis.global_.bvactive = 0
        self.movables: list[int] = [self.env.obj_body_id[name] for name in movables]
        self._unneeded = {n: self.env.obj_body_id[n] for n in objects.bystanders(bddl_file)}
        self._decoy = self.model.body(decoy.DECOY).id
        self._groups = self.model.geom_group.copy()
        self.model.body_pos[self._decoy] = _PARKED
        self.model.geom_group[self.model.body_rootid[self.model.geom_bodyid] == self._decoy] = (
            _UNDRAWN
        )
        self._pristine = {name: getattr(self.model, name).copy() for name in _MUTATED_BY_EPISODES}
        self._robot = self.env.robots[0]
        self._hand = self.model.body(self._robot.robot_model.eef_name).id
        self.contacts = Contacts(self.model, self.data, self.env.obj_body_id)
        self.goal = Goal(self.env, self.data)
        self.renderer = self.env.sim._render_context_offscreen
        self.painter = Painter(self.model, self.renderer.con, image_size)
        self.scenes = {name: mujoco.MjvScene(self.model, maxgeom=1000) for name in CAMERAS}
        surfaces = _table_and_floor(self.model)
        self._looks = looks.Looks(
            self.model, CAMERAS["main"], self.env.workspace_offset[2], surfaces
        )
        self._placing = Placing(
            self.model,
            self.data,
            _ARM_JOINTS,
            self.movables,
            surfaces,
            CAMERAS["main"],
            self._is_solved,
            lambda: self._landmarks.mislead(),
        )
        self._points: dict[str, Floats] | None = None
        self.state: Floats = np.zeros(8)
        """End-effector position (3), its axis-angle (3) and the two fingers' positions."""

    def place(self, seed: int) -> Floats:
        """Run LIBERO's own seeded reset, and return the state it drew as (time, qpos, qvel)."""
        self._looks.restore()
        for name, values in self._pristine.items():
            getattr(self.model, name)[:] = values
        self._robot.gripper.current_action, self._points = np.zeros(1), None
        with quiet(), _global_seed(seed):
            self._wrapper.reset()
        self._servo = Servo(self._robot, self.model, self.data)
        return np.array(self._wrapper.get_sim_state())

    def settle(self, state: Floats) -> None:
        """After `place`, load `state` and let the objects come to rest."""
        self._wrapper.set_init_state(state)
        # The sensors' clock has been ticked once by the reset and once by loading the state.
        self._clock, self._due = 2 * self.env.model_timestep, False
        for _ in range(_SETTLE_STEPS):
            self.step(_IDLE)
        self.bystanders = Bystanders(self.data, self._unneeded)

    def step(self, action: Floats) -> bool:
        """Advance 50 ms, and return whether the task's goal holds."""
        for _ in self._servo.substeps(action, self._advance_clock()):
            self._sample()
        physics.check_stable(self.data)
        self.env._post_process()
        return self.goal.check()

    def digest(self) -> str:
        return physics.digest(self.model, self.data)

    def render(self, camera: str) -> Image:
        """Draw the last sampled view, turned by 180° as in the data that policies learn from."""
        self.renderer.gl_ctx.make_current()
        frame = self.painter.paint(self.scenes[camera], reuse=self._points is None)
        if self._points is not None:
            self._points[camera] = self.painter.points(self.scenes[camera])[::-1, ::-1]
        return np.ascontiguousarray(frame[::-1, ::-1])

    def points(self, camera: str) -> Floats:
        """Return the position of what each pixel shows. From now on, `render` reads it too."""
        self._points = self._points or {}
        if camera not in self._points:
            self.render(camera)
        return self._points[camera]

    def add_decoy(self, spot: Floats) -> None:
        self.model.geom_group[:] = self._groups
        physics.stand_in(self.model, self.data, self._decoy, self.movables[0], spot)
        self._sample()

    def alter(self, change: SceneChange, instruction: str = "") -> None:
        """Change the settled scene until the next `place`, and keep `instruction` true of it."""
        if change.kind in looks.KINDS:
            self._looks.alter(change, self.data)
            state = self.state
            self._sample()
            self.state = state
            return
        self._landmarks = Landmarks(self.env, instruction)
        self._placing.alter(change)
        controller = self._robot.controller
        controller.update(force=True)  # It runs `mj_forward`.
        if change.kind == "start":
            controller.reset_goal()
        controller.new_update = True
        self.bystanders = Bystanders(self.data, self._unneeded)
        self._sample()

    def close(self) -> None:
        """Free the GL context now: freed later, it would take the next one's objects with it."""
        self.renderer.gl_ctx.make_current()
        del self.renderer, self.painter
        self._wrapper.close()

    def _is_solved(self) -> bool:
        """Whether a layout that is being tried solves the task, once its regions have followed."""
        self._landmarks.move_regions()
        return self.goal.check()

    def _advance_clock(self) -> list[int]:
        """Tick the sensors' clock through a step, and return the substeps after which they read."""
        sampled, tick, period = [], self.env.model_timestep, self.env.control_timestep
        for substep in range(SUBSTEPS):
            self._clock += tick
            if self._due:
                sampled.append(substep)
            self._due = self._clock >= period
            if self._due:
                self._clock %= period
        return sampled

    def _sample(self) -> None:
        if self._points:
            self._points.clear()
        model, data, view = self.model, self.data, self.renderer.cam
        for name, scene in self.scenes.items():
            view.fixedcamid = model.camera(CAMERAS[name]).id
            mujoco.mjv_updateScene(
                model, data, self.renderer.vopt, None, view, mujoco.mjtCatBit.mjCAT_ALL, scene
            )
        self.state = np.concatenate(
            [
                data.site_xpos[self._robot.eef_site_id],
                _axis_angle(data.xquat[self._hand]),
                data.qpos[self._robot._ref_gripper_joint_pos_indexes],
            ]
        )


def _table_and_floor(model: mujoco.MjModel) -> list[int]:
    roots = (model.body(root).name for root in model.body_rootid[model.geom_bodyid])
    return [
        geom
        for geom, root in enumerate(roots)
        if model.geom(geom).name == "floor" or root.endswith("table")
    ]


def _axis_angle(quaternion: Floats) -> Floats:
    """Angles run from 0 to 2π, not wrapped at π, which is where the downward hand sits."""
    cosine = float(np.clip(quaternion[0], -1.0, 1.0))
    sine = np.sqrt(1.0 - cosine * cosine)
    return quaternion[1:] * (2.0 * np.arccos(cosine) / sine) if sine > 1e-10 else np.zeros(3)


@contextlib.contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """LIBERO draws from NumPy's global generator: seed it, and put it back afterwards."""
    saved = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(saved)  # noqa: NPY002
