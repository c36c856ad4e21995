"""One control step of a robosuite Panda, without robosuite's per-substep bookkeeping.

robosuite runs three full forward passes and some hundred Python look-ups for each 2 ms of physics.
This keeps its goals, its kernels and its order of floating-point operations, so the trajectory is
the same to the bit, and drops the rest. All that lies between MuJoCo's stages is compiled.
"""

from collections.abc import Container, Iterator
from typing import Any

import mujoco
import numpy as np
from numba import njit
from robosuite.utils.control_utils import nullspace_torques, opspace_matrices, orientation_error

from provael.arrays import Floats

SUBSTEPS = 25
_ARM = 7
"""The arm's joints and motors come first in the model, and the two fingers' follow."""
_NO_STAGE, _WITHOUT_SENSORS = int(mujoco.mjtStage.mjSTAGE_NONE), 1


class Servo:
    """Drives the operational-space controller and gripper that a robosuite reset has just built."""

    def __init__(self, robot: Any, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._model, self._data, self._site = model, data, robot.eef_site_id
        self._osc, self._gripper = osc, gripper = robot.controller, robot.gripper
        fingers = robot._ref_joint_gripper_actuator_indexes
        assert [*robot._ref_joint_actuator_indexes, *fingers] == list(range(_ARM + 2))
        assert list(osc.qvel_index) == list(osc.qpos_index) == list(range(_ARM))
        self._torque_limits = np.array(robot.torque_limits)
        self._finger_limits = model.actuator_ctrlrange[fingers].T.copy()
        gripper.current_action = gripper.current_action + np.zeros(2)
        self._jacobian = np.zeros((6, model.nv))
        self._hand = data.site_xpos[self._site], data.site_xmat[self._site].reshape(3, 3)

    def substeps(self, action: Floats, pauses: Container[int] = range(SUBSTEPS)) -> Iterator[None]:
        """Apply `action` (6 pose deltas and the gripper), pausing after each of `pauses`."""
        model, data, osc, jacobian = self._model, self._data, self._osc, self._jacobian
        linear, angular = jacobian[:3], jacobian[3:]
        closing = np.array([-1.0, 1.0]) * self._gripper.speed * np.sign(action[6:])
        state = (*self._hand, jacobian, data.qM, data.qpos, data.qvel, data.qfrc_bias)
        motors = (self._torque_limits, self._finger_limits, self._gripper.current_action, data.ctrl)
        for substep in range(SUBSTEPS):
            mujoco.mj_forwardSkip(model, data, _NO_STAGE, _WITHOUT_SENSORS)
            # Right after a reset the controller still holds the pose from before the scene was
            # loaded, and acts on it once. Only robosuite's own code knows that.
            stale = substep == 0 and not osc.new_update
            if substep == 0:
                self._aim(action[:6], stale)
                goal = (osc.goal_pos, osc.goal_ori, osc.kp, osc.kd, osc.initial_joint)
            if stale:
                torques = osc.run_controller()
            else:
                # The solver starts from its last answer, so robosuite's repeated pass matters.
                mujoco.mj_fwdConstraint(model, data)
                mujoco.mj_jacSite(model, data, linear, angular, self._site)
                torques = _torques(*goal, *state)
            _drive(torques, closing, *motors)
            if substep == SUBSTEPS - 1:
                mujoco.mj_step2(model, data)
            else:  # The same, but for the force sensor, which is read only after the last.
                mujoco.mj_fwdActuation(model, data)
                mujoco.mj_fwdAcceleration(model, data)
                mujoco.mj_fwdConstraint(model, data)
                mujoco.mj_checkAcc(model, data)
                mujoco.mj_Euler(model, data)
            if substep in pauses:
                yield

    def _aim(self, deltas: Floats, stale: bool) -> None:
        """Have robosuite set its goal, without reading again all that it does not need for one."""
        osc = self._osc
        if not stale:
            osc.ee_pos, osc.ee_ori_mat = (pose.copy() for pose in self._hand)
        osc.new_update = False
        osc.set_goal(deltas)
        osc.new_update = not stale


@njit(cache=True)  # type: ignore[untyped-decorator]
def _torques(
    goal_position: Floats,
    goal_rotation: Floats,
    stiffness: Floats,
    damping: Floats,
    posture: Floats,
    position: Floats,
    rotation: Floats,
    jacobian: Floats,
    packed_inertia: Floats,
    angles: Floats,
    speeds: Floats,
    bias: Floats,
) -> Floats:
    """Khatib's law with position and orientation decoupled, plus a null-space posture term."""
    # Fortran order, as robosuite's indexing leaves them: BLAS rounds differently otherwise.
    inertia = np.empty((_ARM, _ARM)).T
    for joint in range(_ARM):  # MuJoCo packs each row from the diagonal back to the chain's root.
        for back in range(joint + 1):
            entry = packed_inertia[joint * (joint + 1) // 2 + back]
            inertia[joint, joint - back] = inertia[joint - back, joint] = entry
    full = np.asfortranarray(jacobian[:, :_ARM])
    linear, angular = np.asfortranarray(full[:3]), np.asfortranarray(full[3:])
    turn = orientation_error(goal_rotation, rotation)
    force = (goal_position - position) * stiffness[:3] - np.dot(jacobian[:3], speeds) * damping[:3]
    moment = turn * stiffness[3:] - np.dot(jacobian[3:], speeds) * damping[3:]
    _, mass, rotational, nullspace = opspace_matrices(inertia, full, linear, angular)
    wrench = np.concatenate((np.dot(mass, force), np.dot(rotational, moment)))
    torques: Floats = np.dot(full.T, wrench) + bias[:_ARM]
    torques += nullspace_torques(inertia, nullspace, posture, angles[:_ARM], speeds[:_ARM])
    return torques


@njit(cache=True)  # type: ignore[untyped-decorator]
def _drive(
    torques: Floats,
    closing: Floats,
    torque_limits: Floats,
    finger_limits: Floats,
    grip: Floats,
    controls: Floats,
) -> None:
    """Set the motors' `controls`, and move the `grip`, which runs from -1 to 1, by `closing`."""
    for motor in range(_ARM):
        controls[motor] = min(max(torques[motor], torque_limits[0, motor]), torque_limits[1, motor])
    for finger in range(2):
        closed, opened = finger_limits[0, finger], finger_limits[1, finger]
        grip[finger] = min(max(grip[finger] + closing[finger], -1.0), 1.0)
        controls[_ARM + finger] = 0.5 * (opened + closed) + 0.5 * (opened - closed) * grip[finger]
