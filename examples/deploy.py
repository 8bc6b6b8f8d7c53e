"""Walks an ANYmal in plain MuJoCo, from an exported policy and its metadata alone. Needs neither Isaac Lab nor torch.

Usage: python deploy.py policy.onnx --command 1.0 0.0 0.0
"""

import argparse
import json
from pathlib import Path

import mujoco
import numpy as np
import onnxruntime


class Controller:
    """All that runs on the robot: readings by name go in, and joint targets come out."""

    def __init__(self, path: str) -> None:
        self.session = onnxruntime.InferenceSession(path)
        self.info = {key: json.loads(text) for key, text in self.session.get_modelmeta().custom_metadata_map.items()}
        (self.legs,) = self.info["actions"]
        self.last_action = np.zeros(self.legs["size"])

    def __call__(self, readings: dict[str, np.ndarray]) -> np.ndarray:
        readings = readings | {"last_action": self.last_action}
        parts = [
            np.clip(readings[t["name"]], *t["clip"] or (None, None)) * t["scale"] for t in self.info["observations"]
        ]
        self.last_action = self.session.run(None, {"obs": np.concatenate(parts, dtype=np.float32)[None]})[0][0]
        return self.legs["offset"] + self.last_action * self.legs["scale"]


class Robot:
    """Stands in for the hardware: sensors, and motors with the policy's gains. Joints go by name."""

    def __init__(self, info: dict) -> None:
        self.model, self.info = mujoco.MjModel.from_xml_path(str(Path(__file__).with_name("anymal.xml"))), info
        self.data = mujoco.MjData(self.model)
        joints = [self.model.joint(name) for name in info["joint_names"]]
        self.positions, self.speeds = [j.qposadr[0] for j in joints], [j.dofadr[0] for j in joints]
        self.data.qpos[self.positions] = info["default_joint_pos"]

    def read(self) -> dict[str, np.ndarray]:
        mujoco.mj_kinematics(self.model, self.data)
        data, to_base = self.data, self.data.body("base").xmat.reshape(3, 3).T
        return {
            "base_lin_vel": to_base @ data.qvel[:3],
            "base_ang_vel": data.qvel[3:6],
            "projected_gravity": to_base @ (0, 0, -1),
            "joint_pos_rel": data.qpos[self.positions] - self.info["default_joint_pos"],
            "joint_vel": data.qvel[self.speeds],
            "joint_effort": data.qfrc_applied[self.speeds],
        }

    def hold(self, targets: np.ndarray) -> None:
        """Drive the joints towards the targets for one control step."""
        info, data, limits = self.info, self.data, np.array(self.info["joint_effort_limits"])
        for _ in range(round(1 / info["control_rate"] / self.model.opt.timestep)):
            spring = (targets - data.qpos[self.positions]) * info["joint_stiffness"]
            torques = spring - data.qvel[self.speeds] * info["joint_damping"]
            data.qfrc_applied[self.speeds] = torques.clip(-limits, limits)
            mujoco.mj_step(self.model, data)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy")
    parser.add_argument("--command", type=float, nargs=3, default=(1, 0, 0), help="Forward, sideways and yaw speed.")
    args = parser.parse_args()
    controller = Controller(args.policy)
    robot, speeds = Robot(controller.info), []
    while robot.data.time < 10:
        readings = robot.read()
        robot.hold(controller(readings | {"command": np.array(args.command)}))
        speeds.append((*readings["base_lin_vel"][:2], readings["base_ang_vel"][2]))
    print("Mean forward, sideways and yaw speed:", *np.mean(speeds, axis=0).round(2))
    print(f"Height after 10 s: {robot.data.qpos[2]:.2f} m")
