"""Asks MuJoCo which poses of a task's robot touch themselves. It needs an environment on one of MuJoCo's backends."""

import mujoco
import numpy as np


class Clearance:
    def __init__(self, env):
        self.model = model = env.sim.physics_manager._solver.mj_model
        self.data = mujoco.MjData(model)
        names = [model.joint(index).name for index in range(model.njnt)]
        joints = [next(i for i, full in enumerate(names) if full.endswith(name)) for name in env.robot.joint_names]
        self.addresses, (self.lower, self.upper) = model.jnt_qposadr[joints], model.jnt_range[joints].T
        self.is_robot = model.body_rootid[model.geom_bodyid] == model.body_rootid[model.jnt_bodyid[joints[0]]]

    def overlaps(self, pose):
        """Return the pairs of links that are more than a millimetre inside each other."""
        self.data.qpos[self.addresses] = pose
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_collision(self.model, self.data)
        geoms = self.data.contact.geom
        bodies = self.model.geom_bodyid[geoms[self.is_robot[geoms].all(axis=1) & (self.data.contact.dist < -1e-3)]]
        return {tuple(self.model.body(body).name for body in pair) for pair in bodies}

    def can_sweep(self, joint, pose):
        """Whether the joint gets from one limit to the other while the rest keep the pose."""
        path = np.tile(pose, (40, 1))
        path[:, joint] = np.linspace(self.lower[joint], self.upper[joint], len(path))
        return not any(map(self.overlaps, path))
