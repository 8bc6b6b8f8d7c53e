"""Scripted stacking and pushing, played through the policy's own actions."""

import torch
from isaaclab.utils.math import compute_pose_error, euler_xyz_from_quat, quat_from_euler_xyz


def franka_actions(env, carry_height, drop_height):
    """Yield actions that grip the cube, carry it to the target, and let go. Heights count from the cube's start."""
    start = env.measure()
    yaw = euler_xyz_from_quat(env.object.data.root_link_quat_w.torch)[2]
    down = quat_from_euler_xyz(torch.full_like(yaw, torch.pi), 0 * yaw, yaw)
    up = yaw.new_tensor((0, 0, 1))
    over_target = torch.cat((start.target[:, :2], start.cube[:, 2:]), dim=1)
    phases = (
        (start.cube + 0.1 * up, 1, 75),
        (start.cube, 1, 42),
        (start.cube, -1, 12),
        (start.cube + carry_height * up, -1, 25),
        (over_target + carry_height * up, -1, 45),
        (over_target + drop_height * up, -1, 45),
        (over_target + drop_height * up, 1, 12),
        (over_target + 0.2 * up, 1, 30),
    )
    for goal, gripper, steps in phases:
        for _ in range(steps):
            now, turn = env.measure(), env.robot.data.body_link_quat_w.torch[:, env.hand_link]
            holding = gripper < 0 and steps > 12
            offset, twist = compute_pose_error(now.cube if holding else now.hand[:, 0], turn, goal, down)
            move = offset / offset.norm(dim=1, keepdim=True).clamp(min=0.025 if holding else 0.07) * 0.8
            yield torch.cat((move, (2 * twist).clamp(-1, 1), torch.full_like(yaw, gripper)[:, None]), dim=1)
