"""Whether a task's free objects come to rest."""

import numpy as np
import pytest
import torch
from isaaclab.utils.math import scale_transform

from tests.support.sim import read


def hold_still(env):
    """Return the actions that keep the robots in their default poses."""
    if not hasattr(env, "_lower"):  # The Franka's actions are displacements.
        return torch.zeros_like(env.actions)
    actions = scale_transform(env.robot.data.default_joint_pos.torch, *env.robot.data.joint_pos_limits.torch.unbind(-1))
    if hasattr(env, "_motors"):
        return actions[:, env._motors]
    actions[:, :7] *= env.cfg.arm_speed is None
    return actions.repeat(1, len(env.robots))


def check_rest(env):
    env.reset()
    with pytest.MonkeyPatch.context() as patch:
        if hasattr(env.cfg, "random_force"):
            patch.setattr(env.cfg.random_force, "scale", 0.0)
        for _ in range(100):
            env.step(hold_still(env))
    stayed = env.episode_length_buf == 100
    assert stayed.sum() >= env.num_envs / 2
    for body in env.scene.rigid_objects.values():
        spins = read(body.data.root_com_ang_vel_w.torch[stayed].norm(dim=1))
        assert np.quantile(spins, 0.75) < 0.1
