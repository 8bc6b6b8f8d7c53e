"""Builds real Isaac Lab environments. A process can hold only one at a time."""

from contextlib import contextmanager

import gymnasium as gym
import torch

import isaaclab_sapg.tasks  # noqa: F401

REORIENT = "Isaac-SAPG-Reorient"
CALM = ("env.random_force.scale=0.0", "env.reset.joint_position_noise=0.0", "env.reset.joint_velocity_noise=0.0")


@contextmanager
def simulated(num_envs, *overrides, task=REORIENT):
    from isaaclab_tasks.utils import parse_env_cfg

    cfg = parse_env_cfg(task, num_envs=num_envs, overrides=overrides)
    cfg.seed = 0
    env = gym.make(task, cfg=cfg).unwrapped
    try:
        env.reset()
        yield env
    finally:
        env.close()


def place_object(env, position, orientation=(0.0, 0.0, 0.0, 1.0), velocity=(0.0,) * 6):
    """Put every environment's object at `position` from its origin."""
    position, orientation, velocity = (
        torch.as_tensor(x, dtype=torch.float32, device=env.device).expand(env.num_envs, -1)
        for x in (position, orientation, velocity)
    )
    env.object.write_root_pose_to_sim_index(root_pose=torch.cat((position + env.scene.env_origins, orientation), 1))
    env.object.write_root_velocity_to_sim_index(root_velocity=velocity.contiguous())


def place_robot(env, joint_pos):
    env.joint_targets[:] = torch.as_tensor(joint_pos, device=env.device)
    env.robot.write_joint_position_to_sim_index(position=env.joint_targets.clone())
    env.robot.write_joint_velocity_to_sim_index(velocity=torch.zeros_like(env.joint_targets))


def turn_arm_away(env):
    pose = env.robot.data.default_joint_pos.torch.clone()
    pose[:, 0] = 0.0
    place_robot(env, pose)


def idle(env, steps=1):
    """Step with zero actions, and return the last step's result."""
    for _ in range(steps):
        result = env.step(torch.zeros(env.action_space.shape, device=env.device))
    return result
