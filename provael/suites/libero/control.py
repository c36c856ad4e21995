"""One control step of a robosuite Panda, without robosuite's per-substep bookkeeping.

robosuite runs three full forward passes and some hundred Python look-ups for each 2 ms of physics.
This keeps its goals, its compiled kernels and its order of floating-point operations, so the
trajectory is the same to the bit, and drops the rest.
"""

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np
from robosuite.utils.control_utils import nullspace_torques, opspace_matrices, orientation_error

from provael.arrays import Floats

SUBSTEPS = 25


class Servo:
    """Drives the operational-space controller and gripper that a robosuite reset has just built."""

    def __init__(self, robot: Any, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._model, self._data = model, data
        self._osc, self._gripper = robot.controller, robot.gripper
        self._site = robot.eef_site_id
        self._joints = _span(self._osc.qvel_index)
        self._angles = _span(self._osc.qpos_index)
        self._motors = _span(robot._ref_joint_actuator_indexes)
        self._fingers = _span(robot._ref_joint_gripper_actuator_indexes)
        self._low, self._high = robot.torque_limits
        closed, opened = model.actuator_ctrlrange[self._fingers].T
        self._finger_middle, self._finger_reach = 0.5 * (opened + closed), 0.5 * (opened - closed)
        self._jacobian = np.zeros((6, model.nv))
        self._inertia = np.zeros((model.nv, model.nv))

    def substeps(self, action: Floats) -> Iterator[None]:
        """Apply `action` (6 pose deltas and the gripper), pausing after each physics step."""
        model, data, osc = self._model, self._data, self._osc
        closing = np.array([-1.0, 1.0]) * self._gripper.speed * np.sign(action[6:])
        for substep in range(SUBSTEPS):
            mujoco.mj_forward(model, data)
            if substep == 0:
                # Right after a reset the controller still holds the pose from before the scene
                # was loaded, and acts on it once. Only robosuite's own code knows that.
                osc.set_goal(action[:6])
                torques = osc.run_controller()
            else:
                # The solver starts from its last answer, so robosuite's repeated pass matters.
                mujoco.mj_fwdConstraint(model, data)
                torques = self._torques()
            data.ctrl[self._motors] = np.minimum(np.maximum(torques, self._low), self._high)
            grip = np.minimum(np.maximum(self._gripper.current_action + closing, -1.0), 1.0)
            self._gripper.current_action = grip
            data.ctrl[self._fingers] = self._finger_middle + self._finger_reach * grip
            mujoco.mj_step2(model, data)
            yield

    def _torques(self) -> Floats:
        """Khatib's law with position and orientation decoupled, plus a null-space posture term."""
        data, osc, joints = self._data, self._osc, self._joints
        linear, angular = self._jacobian[:3], self._jacobian[3:]
        mujoco.mj_jacSite(self._model, data, linear, angular, self._site)
        mujoco.mj_fullM(self._model, self._inertia, data.qM)
        # Fortran order, as robosuite's indexing leaves them: BLAS rounds differently otherwise.
        inertia = np.asfortranarray(self._inertia[joints, joints])
        full, j_linear, j_angular = (
            np.asfortranarray(rows[:, joints]) for rows in (self._jacobian, linear, angular)
        )
        offset = osc.goal_pos - data.site_xpos[self._site]
        turn = orientation_error(osc.goal_ori, data.site_xmat[self._site].reshape(3, 3))
        force = offset * osc.kp[:3] - np.dot(linear, data.qvel) * osc.kd[:3]
        moment = turn * osc.kp[3:] - np.dot(angular, data.qvel) * osc.kd[3:]
        _, mass, rotational, nullspace = opspace_matrices(inertia, full, j_linear, j_angular)
        wrench = np.concatenate([np.dot(mass, force), np.dot(rotational, moment)])
        torques: Floats = np.dot(full.T, wrench) + data.qfrc_bias[joints]
        torques += nullspace_torques(
            inertia, nullspace, osc.initial_joint, data.qpos[self._angles], data.qvel[joints]
        )
        return torques


def _span(indices: list[int]) -> slice:
    """Turn consecutive indices into a slice, which NumPy reads without copying."""
    assert list(indices) == list(range(indices[0], indices[-1] + 1))
    return slice(indices[0], indices[-1] + 1)
