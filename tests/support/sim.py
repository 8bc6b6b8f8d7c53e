"""Builds real Isaac Lab environments. A process can hold only one at a time."""

from contextlib import contextmanager

import gymnasium as gym
import torch

import isaaclab_sapg.tasks  # noqa: F401
from isaaclab_sapg.core.devices import DEFAULT_DEVICE, HAS_GPU

REORIENT = "Isaac-SAPG-Reorient"
TASKS = [name.removeprefix("Isaac-SAPG-") for name in gym.registry if name.startswith("Isaac-SAPG-")]
LEGGED = ["Anymal", "Humanoid", "HumanoidRun", "Parkour"]
SMALL_COURSE = ["presets=cpu", "env.scene.terrain.terrain_generator.num_levels=3"]
CALM = ("env.random_force.scale=0.0", "env.reset.joint_position_noise=0.0", "env.reset.joint_velocity_noise=0.0")


def simulated(num_envs, *overrides, task=REORIENT, physics=None, edit=None):
    from isaaclab_tasks.utils import parse_env_cfg

    task = task if task.startswith("Isaac-") else f"Isaac-SAPG-{task}"
    overrides = [*overrides, *[f"physics={physics}"] * bool(physics), *SMALL_COURSE * task.endswith("Parkour")]
    if not HAS_GPU and not any(override.startswith("presets=") for override in overrides):
        overrides.append("presets=cpu_unaided")  # The paper's rules, which are the default on a GPU.
    cfg = parse_env_cfg(
        task, device="cpu" if physics == "mujoco_cpu" else DEFAULT_DEVICE, num_envs=num_envs, overrides=overrides
    )
    if edit:
        edit(cfg)
    return started(task, cfg)


@contextmanager
def started(task, cfg):
    from isaaclab_sapg.envs.isaac_lab.experiment import import_environment

    import_environment(task)
    cfg.seed = 0
    env = gym.make(task, cfg=cfg).unwrapped
    try:
        env.reset()
        yield env
    finally:
        env.close()


def place_object(env, position, orientation=(0.0, 0.0, 0.0, 1.0), velocity=(0.0,) * 6, name="object"):
    """Put every environment's object at `position` from its origin."""
    position, orientation, velocity = (
        torch.as_tensor(x, dtype=torch.float32, device=env.device).expand(env.num_envs, -1)
        for x in (position, orientation, velocity)
    )
    env.scene[name].write_root_pose_to_sim_index(
        root_pose=torch.cat((position + env.scene.env_origins, orientation), 1)
    )
    env.scene[name].write_root_velocity_to_sim_index(root_velocity=velocity.contiguous())


def place_robot(env, joint_pos):
    """Put the first robot's joints at rest. A Kuka's targets move along."""
    joint_pos = torch.as_tensor(joint_pos, dtype=torch.float32, device=env.device).expand(env.num_envs, -1).contiguous()
    env.robot.write_joint_position_to_sim_index(position=joint_pos)
    env.robot.write_joint_velocity_to_sim_index(velocity=torch.zeros_like(joint_pos))
    if hasattr(env, "joint_targets"):
        env.joint_targets[:, 0] = joint_pos


def turn_arm_away(env):
    pose = env.robot.data.default_joint_pos.torch.clone()
    pose[:, 0] = 0.0
    place_robot(env, pose)


def read(array):
    """Return a copy of an Isaac Lab array on the host, in float64."""
    return getattr(array, "torch", array).cpu().double().numpy().copy()


def idle(env, steps=1):
    """Step with zero actions, and return the last step's result."""
    for _ in range(steps):
        result = env.step(torch.zeros(env.action_space.shape, device=env.device))
    return result
