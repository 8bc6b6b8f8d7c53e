"""A scripted controller for the Kuka tasks. It reads the scene, and answers with the policy's own actions."""

import torch
from isaaclab.utils.math import (
    compute_pose_error,
    matrix_from_quat,
    quat_apply,
    quat_from_euler_xyz,
    quat_mul,
    scale_transform,
)

from isaaclab_sapg.assets.kinematics import link_poses
from isaaclab_sapg.assets.kuka_allegro import KUKA_ALLEGRO
from tests.support.grasp import BASE, CUBE, waypoints

DESCEND, CLOSE, LIFT, CARRY = 70, 125, 145, 175
"""The steps at which the phases begin, after the approach."""


class KukaScript:
    """The nearer arm pinches the box across its narrower side, and carries it to the goal or drops it in the bucket."""

    def __init__(self, env):
        self.env, tensor = env, env.actions.new_tensor
        opened, closed = (waypoints()[index][0] for index in (1, 2))
        position, rotation = link_poses(KUKA_ALLEGRO, opened)["iiwa7_link_7"]
        self.opened, self.closed = tensor(opened[7:]), tensor(closed[7:])
        self.wrist_offset, self.wrist_turn = (
            tensor(x).expand(env.num_envs, -1) for x in (BASE + position - CUBE, rotation.as_quat())
        )
        self.wrist = env.robot.body_names.index("iiwa7_link_7")
        self.grips = [torch.zeros(env.num_envs, 7, device=env.device) for _ in env.robots]

    def __call__(self):
        return torch.cat([self._arm_and_hand(index) for index in range(len(self.env.robots))], dim=1)

    def _arm_and_hand(self, index):
        env, data = self.env, self.env.robots[index].data
        clock, box = env.episode_length_buf[:, None], env.object.data.root_link_pose_w.torch
        grip = self.grips[index] = torch.where(clock < CLOSE - 15, self._grip(data, box), self.grips[index])
        up = box.new_tensor((0, 0, 1))
        height = 0.1 * ((DESCEND + 25 - clock) / 25).clamp(0, 1) + 0.2 * ((clock - LIFT) / 30).clamp(0, 1)
        wrist = data.body_link_pose_w.torch[:, self.wrist]
        move, twist = compute_pose_error(wrist[:, :3], wrist[:, 3:], grip[:, :3] + height * up, grip[:, 3:])

        goal = env.goal_pose[:, :3] + env.scene.env_origins
        if env.bucket is not None:
            goal[:, 2] = (goal[:, 2] + 0.27).clamp(min=0.75)
        to_goal, goal_twist = compute_pose_error(box[:, :3], box[:, 3:], goal, env.goal_pose[:, 3:])
        # Once it carries the box, it steers the box itself, and cares little for which way that faces.
        carrying = clock >= CARRY
        move = torch.where(carrying, _limited(to_goal, 0.25), move)
        twist = torch.where(carrying, _limited(goal_twist, 0.6) * env.cfg.goal.oriented, twist)
        lever, twist_weight = (box[:, :3] - wrist[:, :3]) * carrying, torch.where(carrying, 0.1, 1.0)

        squeeze = ((clock - CLOSE) / 12).clamp(0, 1)
        if env.bucket is not None:
            squeeze = squeeze * (to_goal[:, :2].norm(dim=1, keepdim=True) > 0.06)
        targets = torch.cat(
            (self._servo(data, move, twist, lever, twist_weight), self.opened.lerp(self.closed, squeeze)), dim=1
        )
        if len(env.robots) == 2:
            is_near = (box[:, :1] > env.scene.env_origins[:, :1]) == (index == 1)
            targets = torch.where(is_near, targets, data.default_joint_pos.torch)
        actions = scale_transform(targets, *data.joint_pos_limits.torch.unbind(-1))
        if env.cfg.arm_speed is not None:
            actions[:, :7] = (targets - env.joint_targets[:, index])[:, :7] / (env.cfg.arm_speed * env.step_dt)
        return actions.clamp(-1, 1)

    def _grip(self, data, box):
        """Return the wrist's pose for the pinch."""
        axes, size = matrix_from_quat(box[:, 3:]), self.env.object_size
        narrow = (size + (axes[:, 2].abs() > 0.6)).argmin(dim=1)
        across = axes[torch.arange(len(box)), :, narrow]
        facing = data.heading_w.torch
        # Of the two ways round, this one keeps the last joint within its limits.
        yaw = facing + (torch.atan2(-across[:, 0], across[:, 1]) - facing + 0.6) % torch.pi - 0.6
        turn = quat_from_euler_xyz(0 * yaw, 0 * yaw, yaw)
        position = box[:, :3] + quat_apply(turn, self.wrist_offset)
        position[:, 2] += ((axes[:, 2].abs() * size).sum(dim=1) / 2 - 0.03).clamp(min=0)
        return torch.cat((position, quat_mul(turn, self.wrist_turn)), dim=1)

    def _servo(self, data, move, twist, lever, twist_weight):
        """Return the arm's targets: damped least squares, then the offset that gives the soft servos some haste."""
        linear, angular = data.body_link_jacobian_w.torch[:, self.wrist - 1, :, :7].split(3, dim=1)
        linear = linear + torch.linalg.cross(angular, lever[..., None], dim=1)
        jacobian = torch.cat((linear, angular * twist_weight[..., None]), dim=1)
        gram = jacobian @ jacobian.mT + 0.003 * torch.eye(6, device=move.device)
        error = torch.cat((move, twist * twist_weight), dim=1)
        change = (jacobian.mT @ torch.linalg.solve(gram, error[..., None]))[..., 0]
        change, speed = _limited(change, 0.8), data.joint_vel.torch[:, :7]
        torque = (data.mass_matrix.torch[:, :7, :7] @ (20 * change - 9 * speed)[..., None])[..., 0]
        return data.joint_pos.torch[:, :7] + change + torque / 40


def _limited(vectors, length):
    return vectors / (vectors.norm(dim=1, keepdim=True) / length).clamp(min=1)


def play(env, steps):
    """Return which environments scored with a lifted box, and which had it in the air when they set off."""
    script, scored, held = KukaScript(env), *torch.zeros(2, env.num_envs, dtype=torch.bool, device=env.device)
    for step in range(steps):
        metrics = env.step(script())[4]["episode_metrics"]
        scored |= (metrics["successes"] > 0) & (metrics["lifted"] > 0)
        if step == CARRY + 25:
            now = env.measure()
            held = (now.object_pose[:, 2] > 0.65) & (now.finger_distances.amin(dim=1) < 0.08)
    return scored, held
