"""Makes each environment a little different, mostly through Isaac Lab's event terms."""

from __future__ import annotations

from typing import Any

import torch
from isaaclab.envs import mdp
from isaaclab.managers import EventTermCfg, SceneEntityCfg

from isaaclab_sapg.core.env_hooks import STUDENT

from .randomization_cfg import DomainRandomizationCfg

_FRICTION_LEVELS = 64


class DomainRandomization:
    def __init__(self, env: Any, cfg: DomainRandomizationCfg) -> None:
        self._cfg, robots = cfg, list(env.scene.articulations)
        bodies = [*robots, *(["object"] if "object" in env.scene.rigid_objects else [])]
        randomize_friction(env, cfg.friction_range, bodies)
        for name in bodies:
            masses: dict[str, Any] = {
                "mass_distribution_params": cfg.mass_range,
                "operation": "scale",
                "min_mass": 1e-6,
            }
            apply_event(mdp.randomize_rigid_body_mass, env, asset=name, **masses)
        for name in robots:
            gains: dict[str, Any] = {f"{key}_distribution_params": cfg.gain_range for key in ("stiffness", "damping")}
            apply_event(mdp.randomize_actuator_gains, env, asset=name, operation="scale", **gains)
        gravity: dict[str, Any] = {"gravity_distribution_params": ([-cfg.gravity_noise] * 3, [cfg.gravity_noise] * 3)}
        apply_event(
            mdp.randomize_physics_scene_gravity, env, asset=None, operation="add", distribution="uniform", **gravity
        )
        self.delays = torch.randint(cfg.max_action_delay + 1, (env.num_envs,), device=env.device)
        self._sent = env.actions.new_zeros(cfg.max_action_delay + 1, *env.actions.shape)

    def arriving(self, actions: torch.Tensor, is_fresh: torch.Tensor) -> torch.Tensor:
        """Return the actions that reach the motors now. An episode's first one stands in for those before it."""
        self._sent[:] = torch.where(is_fresh[:, None], actions, torch.cat((actions[None], self._sent[:-1])))
        delayed = self._sent.take_along_dim(self.delays[None, :, None], dim=0)[0]
        return delayed + self._cfg.action_noise * torch.randn_like(delayed)

    def measured(self, obs: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        noisy = (name for name in ("policy", STUDENT) if name in obs)
        return obs | {name: obs[name] + self._cfg.observation_noise * torch.randn_like(obs[name]) for name in noisy}


def randomize_friction(env: Any, bounds: tuple[float, float], assets: list[str]) -> torch.Tensor:
    """Give all shapes of these assets one friction in each environment, and return it. Shape ``[N, 1]``."""
    choices = torch.randint(_FRICTION_LEVELS, (env.num_envs,), device=env.device)
    frictions = torch.linspace(*bounds, _FRICTION_LEVELS, device=env.device)
    rest: dict[str, Any] = {"restitution_range": (0.0, 0.0), "num_buckets": 1, "make_consistent": False}
    for choice in choices.unique():  # The term would draw for each shape, unless its range is one point.
        ranges: dict[str, Any] = {
            f"{kind}_friction_range": (frictions[choice].item(),) * 2 for kind in ("static", "dynamic")
        }
        for name in assets:
            env_ids = (choices == choice).nonzero().squeeze(1)
            apply_event(mdp.randomize_rigid_body_material, env, env_ids, asset=name, **ranges | rest)
    return frictions[choices, None]


def apply_event(
    term: Any,
    env: Any,
    env_ids: torch.Tensor | None = None,
    body: str | None = None,
    asset: str | None = "robot",
    **params: Any,
) -> None:
    """Run an event term once, without an event manager."""
    if asset is not None:
        params["asset_cfg"] = SceneEntityCfg(asset, body_names=body)
        params["asset_cfg"].resolve(env.scene)
    term(EventTermCfg(func=term, mode="startup", params=params), env)(env, env_ids, **params)
