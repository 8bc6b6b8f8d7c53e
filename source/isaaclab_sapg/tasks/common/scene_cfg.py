"""Builders for the parts of a scene. They hide how MuJoCo and PhysX spell the same property."""

from __future__ import annotations

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import isaaclab.sim as sim_utils
from isaaclab.assets import ArticulationCfg, AssetBaseCfg, RigidObjectCfg
from isaaclab.sim.spawners.materials import RigidBodyMaterialBaseCfg
from isaaclab.utils import replace
from isaaclab_newton.sim.schemas import MujocoCollisionCfg, MujocoRigidBodyCfg, NewtonArticulationCfg
from isaaclab_physx.sim.schemas import PhysxArticulationCfg, PhysxCollisionCfg, PhysxRigidBodyCfg

from isaaclab_sapg.assets.description import Vec3
from isaaclab_sapg.assets.spawner_cfg import BuiltInRobotCfg, RobotFileCfg
from isaaclab_sapg.core.devices import DEFAULT_DEVICE
from isaaclab_sapg.physics.presets import by_engine, physics_presets

# Every shape names its material, because only Isaac Sim reads the simulation's default one.
_MATERIAL = RigidBodyMaterialBaseCfg(static_friction=1.0, dynamic_friction=1.0)

GROUND_CFG = AssetBaseCfg(
    prim_path="/World/ground",
    collision_group=-1,
    spawn=sim_utils.GroundPlaneCfg(func=f"{__package__}.ground:spawn_ground", usd_path="", physics_material=_MATERIAL),
)
"""An endless floor. Isaac Lab's own is a download."""

LEGGED: dict[str, Any] = {"cone": "elliptic", "impratio": 10.0}
"""Solver settings under which loaded feet neither creep apart nor chatter.

A contact can be no quicker than two of MuJoCo's steps, so a legged task also keeps those to 5 ms.
"""

WOOD = (0.55, 0.38, 0.22)
BLUE = (0.03, 0.25, 0.9)

# MuJoCo's default contact is so soft that a finger sinks centimetres into a 50 g box, and a foot underground.
_FIRM_CONTACT = MujocoCollisionCfg(solref=(1 / 60, 1.0), solimp=(0.98, 0.995, 0.001, 0.5, 2.0))
_PHYSX_CONTACT = PhysxCollisionCfg(contact_offset=0.002, rest_offset=0.0)
_PHYSX_ITERATIONS = {"solver_position_iteration_count": 8, "solver_velocity_iteration_count": 0}
_PHYSX_BODY = PhysxRigidBodyCfg(max_depenetration_velocity=1000.0, sleep_threshold=0.0, **_PHYSX_ITERATIONS)


def simulation(
    step_dt: float, decimation: int, nconmax: int | None = None, njmax: int | None = None, **mujoco: Any
) -> Any:
    """Return the config for a control step of ``step_dt`` [s] in ``decimation`` physics steps.

    Without ``nconmax`` and ``njmax``, MuJoCo's buffers are sized from the scene.
    """
    return sim_utils.SimulationCfg(
        device=DEFAULT_DEVICE,
        dt=step_dt / decimation,
        render_interval=decimation,
        physics=physics_presets(nconmax, njmax, **mujoco if nconmax else {"nccdmax": None} | mujoco),
    )


def robot(
    description: str, *, self_collision: bool = False, footing_damping: float = 1.5, **settings: Any
) -> ArticulationCfg:
    """Return a built-in robot, such as ``anymal.ANYMAL_C``, with its joints in the description's order.

    One with a fixed base is a manipulator: it has no weight. For one that walks, ``footing_damping`` is the damping
    ratio of its contacts on MuJoCo. More stops a fall sooner, and lets a loaded foot sink further.
    """
    figures = resolve_name(f"isaaclab_sapg.assets.{description}")
    spawn = BuiltInRobotCfg(description=description)
    _set_robot_physics(spawn, figures.fixed_base, self_collision, footing_damping)
    joints = [joint.name for joint in figures.movable_joints]
    return ArticulationCfg(prim_path="{ENV_REGEX_NS}/Robot", spawn=spawn, joint_ordering=joints, **settings)


def robot_from_file(
    file: str | Path, *, fixed_base: bool, self_collision: bool = False, **settings: Any
) -> ArticulationCfg:
    """Return a robot from a URDF, MJCF or USD file, with the contacts of this package's own robots.

    Args:
        file: Its meshes are found by relative, absolute or ``package://`` paths. Each collides as its convex hull.
        fixed_base: Whether the base is bolted to the world. Such a robot has no weight, as with gravity compensation.
        self_collision: Whether its links collide with each other.
        **settings: Keys of Isaac Lab's ``ArticulationCfg``, such as ``actuators`` and ``init_state``.
    """
    spawn = RobotFileCfg(usd_path=str(file), fixed_base=fixed_base)
    _set_robot_physics(spawn, fixed_base, self_collision, footing_damping=1.5)
    return ArticulationCfg(**{"prim_path": "{ENV_REGEX_NS}/Robot", "spawn": spawn} | settings)


def _set_robot_physics(spawn: Any, fixed_base: bool, self_collision: bool, footing_damping: float) -> None:
    spawn.physics_material = _MATERIAL
    spawn.articulation_props = by_engine(
        [NewtonArticulationCfg(self_collision_enabled=self_collision)],
        [PhysxArticulationCfg(enabled_self_collisions=self_collision, sleep_threshold=0.0, **_PHYSX_ITERATIONS)],
    )
    if fixed_base:
        link = replace(_PHYSX_BODY, disable_gravity=True, linear_damping=0.01, angular_damping=0.01)
        spawn.rigid_props = by_engine([MujocoRigidBodyCfg(gravcomp=1.0)], [link])
        spawn.collision_props = by_engine([_FIRM_CONTACT], [_PHYSX_CONTACT])
    else:
        link = PhysxRigidBodyCfg(max_depenetration_velocity=1.0, linear_damping=0.0, angular_damping=0.0)
        spawn.rigid_props, spawn.activate_contact_sensors = by_engine(None, [link]), True
        # The weight makes the robot's values count, where MuJoCo would average them with the ground's.
        footing = replace(_FIRM_CONTACT, solref=(0.005, footing_damping), solmix=1e6)
        spawn.collision_props = by_engine([footing], None)


def fixed_box(name: str, size: Vec3, center: Vec3, color: Vec3 = WOOD) -> AssetBaseCfg:
    """Return a box that never moves."""
    start = AssetBaseCfg.InitialStateCfg(pos=center)
    return AssetBaseCfg(prim_path=f"{{ENV_REGEX_NS}}/{name}", spawn=_cuboid(size, color), init_state=start)


def cube(name: str, side: float, density: float, center: Vec3, color: Vec3 = BLUE) -> RigidObjectCfg:
    """Return a cube for a robot to handle."""
    spawn, body = _cuboid((side, side, side), color), sim_utils.UsdPhysicsRigidBodyCfg()
    spawn.rigid_props, spawn.mass_props = by_engine([body], [body, _PHYSX_BODY]), [sim_utils.MassCfg(density=density)]
    start = RigidObjectCfg.InitialStateCfg(pos=center)
    return RigidObjectCfg(prim_path=f"{{ENV_REGEX_NS}}/{name}", spawn=spawn, init_state=start)


def prop(name: str, description: str, position: Vec3) -> RigidObjectCfg:
    """Return a built-in body that stays wherever the task puts it."""
    spawn = BuiltInRobotCfg(
        description=description,
        physics_material=_MATERIAL,
        rigid_props=[sim_utils.UsdPhysicsRigidBodyCfg(kinematic_enabled=True)],
        collision_props=by_engine([_FIRM_CONTACT], [_PHYSX_CONTACT]),
    )
    start = RigidObjectCfg.InitialStateCfg(pos=position)
    return RigidObjectCfg(prim_path=f"{{ENV_REGEX_NS}}/{name}", spawn=spawn, init_state=start)


def _cuboid(size: Vec3, color: Vec3) -> sim_utils.CuboidCfg:
    collider = sim_utils.UsdPhysicsCollisionCfg()
    return sim_utils.CuboidCfg(
        size=size,
        physics_material=_MATERIAL,
        collision_props=by_engine([collider, _FIRM_CONTACT], [collider, _PHYSX_CONTACT]),
        visual_material=sim_utils.PreviewSurfaceCfg(diffuse_color=color),
    )
