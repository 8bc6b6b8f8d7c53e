"""Turns the cube of the in-hand tasks by trial: it plays random actions on a copy of the model, and keeps the best."""

import copy

import mujoco
import numpy as np
from mujoco import rollout

from tests.support.sim import idle, read, simulated

KNOTS, KNOT_TIME, TRIALS, ROUNDS = 3, 0.1, 16, 4


class HandScript:
    """Build it before the environment that it drives, which has one hand and may be on any backend."""

    def __init__(self, task):
        with simulated(1, task=task, physics="mujoco_cpu") as env:
            idle(env)
            self.model = model = copy.copy(env.sim.physics_manager._solver.stepper._workers[0].model)
            names = [model.joint(index).name for index in range(model.njnt)]
            joints = [next(i for i, full in enumerate(names) if full.endswith(name)) for name in env.robot.joint_names]
            motors = np.array(joints)[env._motors.numpy()]
        self.positions, self.speeds = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        (cube,) = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_FREE)
        self.cube, self.cube_speed = model.jnt_qposadr[cube] + np.arange(7), model.jnt_dofadr[cube] + np.arange(6)
        is_servo = model.actuator_biasprm[:, 1] < 0
        self.servos = [np.flatnonzero(is_servo & (model.actuator_trnid[:, 0] == joint))[0] for joint in motors]
        self.lower, self.upper = model.jnt_range[motors].T
        self.data, self.rng = mujoco.MjData(model), np.random.default_rng(0)
        self.plan = np.tile(2 * -self.lower / (self.upper - self.lower) - 1, (KNOTS, 1)).clip(-1, 1)

    def __call__(self, env):
        """Return the action for the next ``KNOT_TIME``."""
        for _ in range(ROUNDS):
            self._improve(env)
        action, self.plan = self.plan[:1], np.concatenate((self.plan[1:], self.plan[-1:]))
        return env.actions.new_tensor(action)

    def _improve(self, env):
        noise = self.rng.normal(size=(TRIALS, *self.plan.shape)) * np.linspace(0, 0.6, TRIALS)[:, None, None]
        plans = (self.plan + noise).clip(-1, 1)
        controls = np.zeros((TRIALS, KNOTS, self.model.nu))
        controls[..., self.servos] = self.lower + (plans + 1) / 2 * (self.upper - self.lower)
        controls = controls.repeat(round(KNOT_TIME / self.model.opt.timestep), axis=1)
        cubes = rollout.rollout(self.model, self.data, self._state(env), controls)[0][..., 1 + self.cube]
        goal = read(env.goal_pose)[0]
        angles = 2 * np.arccos(np.abs(cubes[..., 3:] @ np.roll(goal[3:], 1)).clip(max=1))
        distances = np.linalg.norm(cubes[..., :3] - goal[:3], axis=-1)
        self.plan = plans[(angles.min(axis=1) + angles[:, -1] + 300 * distances[:, -1] ** 2).argmin()]

    def _state(self, env):
        """Return MuJoCo's time, positions and speeds. It has w first, and a free body's spin in the body's axes."""
        positions, speeds, cube = np.zeros(self.model.nq), np.zeros(self.model.nv), env.object.data
        positions[self.positions], speeds[self.speeds] = read(env.robot.data.joint_pos), read(env.robot.data.joint_vel)
        positions[self.cube] = read(cube.root_link_pose_w)[0, [0, 1, 2, 6, 3, 4, 5]]
        speeds[self.cube_speed] = np.hstack((read(cube.root_com_lin_vel_w), read(cube.root_com_ang_vel_b)))
        return np.concatenate(([0], positions, speeds))
