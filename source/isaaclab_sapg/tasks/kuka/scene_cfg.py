"""The scenes of the Allegro-Kuka tasks."""

from __future__ import annotations

import math

from isaaclab.actuators import ImplicitActuatorCfg
from isaaclab.assets import ArticulationCfg, AssetBaseCfg, RigidObjectCfg
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.utils import configclass, replace

from isaaclab_sapg.assets.description import Vec3
from isaaclab_sapg.physics.presets import by_engine, joint_friction, speed_limited
from isaaclab_sapg.tasks.common import scene_cfg

_GREY = (0.35, 0.37, 0.42)
_ACTUATORS = {
    "arm": ImplicitActuatorCfg(
        joint_names_expr=["iiwa7_joint_[1-7]"],
        stiffness=40.0,
        damping=5.0,
        joint_effort_limit=300.0,
        joint_velocity_limit=10.0,
        friction=joint_friction(0.025),
    ),
    "hand": ImplicitActuatorCfg(
        joint_names_expr=["(index|middle|ring|thumb)_joint_[0-3]"],
        # MuJoCo adds damping times the time step to a joint's inertia, even while the torque is at its limit. With
        # the original gains, which PhysX has, the fingers would hardly move.
        stiffness=by_engine(2.0, 40.0),
        **speed_limited(damping=5.0, torque=0.35, speed=6.283, mujoco_damping=0.12),
        armature=by_engine(0.0001, 0.0),
        friction=joint_friction(
            {
                "(index|middle|ring)_joint_0": 0.0524,
                "(index|middle|ring)_joint_1": 0.015,
                "(index|middle|ring)_joint_2": 0.0062,
                "(index|middle|ring)_joint_3": 0.0227,
                "thumb_joint_[0-3]": 0.035,
            }
        ),
    ),
}


def _kuka(name: str, base: Vec3, yaw: float, elbow: float) -> ArticulationCfg:
    arm = (-1.571, 1.571, 0.0, elbow, 0.0, 1.485, 2.358)
    start = ArticulationCfg.InitialStateCfg(
        pos=base,
        rot=(0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)),
        # The papers' hand pose is all zeros, which is outside this thumb joint's limits.
        joint_pos={f"iiwa7_joint_{i}": q for i, q in enumerate(arm, start=1)} | {"thumb_joint_0": 0.28},
    )
    robot = scene_cfg.robot("kuka_allegro.KUKA_ALLEGRO", self_collision=True, init_state=start, actuators=_ACTUATORS)
    return replace(robot, prim_path=f"{{ENV_REGEX_NS}}/{name}")


@configclass
class KukaSceneCfg(InteractiveSceneCfg):
    ground: AssetBaseCfg = scene_cfg.GROUND_CFG
    robot: ArticulationCfg = _kuka("Robot", (0.0, 0.8, 0.0), yaw=0.0, elbow=1.376)
    table: AssetBaseCfg = scene_cfg.fixed_box("Table", (0.475, 0.4, 0.3), (0.0, 0.0, 0.38))
    object: RigidObjectCfg = scene_cfg.cube("Object", 0.05, 400.0, (0.0, 0.0, 0.63))
    """The unit cube. Each environment gets a copy that is stretched to one shape of the pool."""


@configclass
class ThrowSceneCfg(KukaSceneCfg):
    bucket: RigidObjectCfg = scene_cfg.prop("Bucket", "bucket.BUCKET", (0.7, 0.0, 0.5))


@configclass
class TwoArmSceneCfg(KukaSceneCfg):
    robot: ArticulationCfg = _kuka("Robot", (-1.1, 0.0, 0.0), yaw=math.pi / 2, elbow=1.6)
    second_robot: ArticulationCfg = _kuka("SecondRobot", (1.1, 0.0, 0.0), yaw=-math.pi / 2, elbow=1.6)
    table: AssetBaseCfg = scene_cfg.fixed_box("Table", (1.1, 0.4, 0.3), (0.0, 0.0, 0.38))


@configclass
class ObstacleSceneCfg(TwoArmSceneCfg):
    lower_wall: AssetBaseCfg = scene_cfg.fixed_box("LowerWall", (0.05, 0.4, 0.3), (0.0, 0.0, 0.65), _GREY)
    upper_wall: AssetBaseCfg = scene_cfg.fixed_box("UpperWall", (0.05, 0.4, 1.0), (0.0, 0.0, 1.5), _GREY)
