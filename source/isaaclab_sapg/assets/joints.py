"""An articulation's nominal joint values, from its config and its USD file.

The simulator's own buffers are never read, because an event may have randomised them, in every environment alike.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import torch

from isaaclab_sapg.core.log import logger

_IN_NEWTON = {
    "stiffness": "joint_target_ke",
    "damping": "joint_target_kd",
    "armature": "joint_armature",
    "effort_limit": "joint_effort_limit",
    "lower": "joint_limit_lower",
    "upper": "joint_limit_upper",
}


class NominalJoints:
    """Every list has one entry for each of the articulation's ``joint_names``. None stands for an unknown value."""

    def __init__(self, asset: Any) -> None:
        self._cfg, self._names = asset.cfg, list(asset.joint_names)
        self.default_pos = [for_joint(self._cfg.init_state.joint_pos, joint) for joint in self._names]

    def gains(self, key: str) -> list[float | None]:
        """Return the ``stiffness`` or ``damping``. A motor that is modelled by a network has neither."""
        return [
            None if hasattr(self._actuator(joint), "network_file") else self._setting(joint, key, key)
            for joint in self._names
        ]

    def armature(self) -> list[float | None]:
        return [self._setting(joint, "armature", "armature") for joint in self._names]

    def effort_limits(self) -> list[float | None]:
        """Return the tighter of the motor's limit and the solver's."""
        return [self._effort_limit(joint) for joint in self._names]

    def position_limits(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the lowest and the highest positions, on the host."""
        lower, upper = ([self._in_file(joint, key) for joint in self._names] for key in ("lower", "upper"))
        return torch.tensor(lower), torch.tensor(upper)

    def _effort_limit(self, joint: str) -> float | None:
        actuator = self._actuator(joint)
        motor_keys, solver_keys = ["actuator_effort_limit", "effort_limit"], ["joint_effort_limit", "effort_limit_sim"]
        if actuator is not None and actuator.class_type.is_implicit_model:  # The solver is the motor.
            motor_keys, solver_keys = motor_keys + solver_keys, [*solver_keys, "effort_limit"]
        motor, solver = (self._setting(joint, "effort_limit", *keys) for keys in (motor_keys, solver_keys))
        if table := getattr(actuator, "joint_parameter_lookup", None):  # Its limit depends on the angle.
            motor = max(torque for _, _, torque in table)
        return min((limit for limit in (motor, solver) if limit is not None), default=None)

    def _actuator(self, joint: str) -> Any:
        return next((cfg for cfg in self._cfg.actuators.values() if _matches(cfg.joint_names_expr, joint)), None)

    def _setting(self, joint: str, in_file: str, *keys: str) -> float | None:
        """Return the first of the actuator's ``keys`` that is set, or else the file's value."""
        for key in keys:
            if (setting := getattr(self._actuator(joint), key, None)) is not None:
                return for_joint(setting, joint)
        return self._in_file(joint, in_file)

    def _in_file(self, joint: str, key: str) -> float | None:
        return self._file.get(joint.replace(":", "_"), {}).get(key)

    @cached_property
    def _file(self) -> dict[str, dict[str, float]]:
        """Each joint's values on the stage, which keeps what was spawned. Newton reads PhysX's attributes too."""
        from isaaclab.sim.utils.queries import resolve_matching_prims_from_source
        from newton import ModelBuilder
        from newton.solvers import SolverMuJoCo
        from newton.usd import SchemaResolverMjc, SchemaResolverNewton, SchemaResolverPhysx

        prim, builder = resolve_matching_prims_from_source(self._cfg.prim_path)[0][0], ModelBuilder()
        SolverMuJoCo.register_custom_attributes(builder)
        try:
            builder.add_usd(
                prim.GetStage(),
                root_path=str(prim.GetPath()),
                schema_resolvers=[SchemaResolverNewton(), SchemaResolverPhysx(), SchemaResolverMjc()],
                load_visual_shapes=False,
                skip_mesh_approximation=True,
            )
        except (ValueError, RuntimeError) as error:  # PhysX takes some files that Newton does not.
            logger.warning(f"The export has null for what only the USD file says of {prim.GetPath()}: {error}")
            return {}
        joints = {}
        for label, start, axes in zip(builder.joint_label, builder.joint_qd_start, builder.joint_dof_dim, strict=True):
            for axis in range(sum(axes)):
                name = label.rpartition("/")[2] + (f"_{axis}" if sum(axes) > 1 else "")
                joints[name] = {key: float(getattr(builder, field)[start + axis]) for key, field in _IN_NEWTON.items()}
        return joints


def for_joint(setting: Any, joint: str, default: Any = 0.0) -> Any:
    """Return a joint's value of a setting that is one value, or a mapping from patterns of names to values."""
    if not isinstance(setting, Mapping):
        return setting
    return next((value for pattern, value in setting.items() if _matches(pattern, joint)), default)


def _matches(patterns: str | Sequence[str], joint: str) -> bool:
    return any(re.fullmatch(pattern, joint) for pattern in ([patterns] if isinstance(patterns, str) else patterns))
