"""Checkpoints of rsl_rl's own PPO, in both directions.

Such a checkpoint is an ensemble whose policies agree, and any one policy of an ensemble is such a checkpoint.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain
from typing import Any

import torch
from rsl_rl.utils import resolve_optimizer

from isaaclab_sapg.ensemble.config.classes import as_plain
from isaaclab_sapg.ensemble.config.convert import TrainCfg
from isaaclab_sapg.ensemble.config.model_settings import ModelCfg
from isaaclab_sapg.ensemble.extensions.protocol import Context
from isaaclab_sapg.ensemble.models.building import PAPER_CLASSES, build_model, find_output_layer
from isaaclab_sapg.ensemble.models.conditioning import LatentModel
from isaaclab_sapg.ensemble.models.value_units import find_value_layer, rescaled

from .fitting import check_fits

PAPER_MODULE = "paper_models"
"""The name under which ``models/papers.py`` goes beside an exported checkpoint that needs it."""


@torch.no_grad()
def load(checkpoint: dict[str, Any], wanted: Mapping[str, bool], context: Context, rnd: Any) -> None:
    """Start every policy at the checkpoint's. The optimiser takes its learning rate, and starts without moments."""
    actor, critic = context.network.actor, context.network.critic
    models = {"actor": actor, "critic": critic}
    loadable = {name: model for name, model in models.items() if wanted.get(name) and isinstance(model, LatentModel)}
    for name, model in loadable.items():
        check_fits(checkpoint[f"{name}_state_dict"], model.template.state_dict(), name)
    takes_rnd = rnd is not None and wanted.get("rnd", wanted.get("critic", False)) and "rnd_state_dict" in checkpoint
    if takes_rnd:
        check_fits(checkpoint["rnd_state_dict"], rnd.state_dict(), "rnd")
        rnd.load_state_dict(checkpoint["rnd_state_dict"])

    if "actor" in loadable:
        actor.unfold(checkpoint["actor_state_dict"])
    if "critic" in loadable:
        loadable["critic"].unfold(_in_ensemble_units(checkpoint["critic_state_dict"], loadable["critic"], context))
    if wanted.get("critic") and (context.cfg.shared_trunk or context.cfg.value_normalization):
        key = "shared_trunk" if context.cfg.shared_trunk else "value_normalization"
        print(f"[INFO] The value's last layer starts anew, because rsl_rl's critic has no algorithm.{key}.", flush=True)
    if wanted.get("optimizer") and "optimizer_state_dict" in checkpoint:
        context.trainer.load_state_dict({**checkpoint["optimizer_state_dict"], "state": {}})


def _in_ensemble_units(state: dict[str, Any], critic: LatentModel, context: Context) -> dict[str, Any]:
    layer = find_value_layer(critic.template, context.obs)
    if context.cfg.value_normalization:  # The statistics that would give the old layer a meaning do not exist yet.
        fresh = critic.template.state_dict()
        return state | {key: fresh[key] for key in state if key.startswith(f"{layer}.")}
    return rescaled(state, layer, context.cfg.reward_scale, 0.0)


@torch.no_grad()
def save(policy_id: int, cfg: TrainCfg, context: Context, rnd: Any) -> dict[str, Any]:
    """Return what ``OnPolicyRunner.load`` reads. ``infos`` has the entries of a training config that it fits."""
    network, actor = context.network, context.network.actor
    actor_state, actor_cfg = actor.fold(policy_id), _model_cfg(cfg.actor)
    if isinstance(network.critic, LatentModel) and cfg.critic is not None:
        critic, critic_state, critic_cfg = (
            network.critic.template,
            network.critic.fold(policy_id),
            _model_cfg(cfg.critic),
        )
    else:  # The critic gets a copy of the trunk.
        with torch.random.fork_rng(devices=[]):  # Initialising layers must not disturb a seeded run.
            critic = build_model(cfg.actor, context.obs, context.obs_groups, "critic", 1, distribution_cfg=None)
        head = {f"{find_output_layer(critic)}.{key}": value for key, value in network.critic.state_dict().items()}
        critic_state = {key: (actor_state | head)[key] for key in critic.state_dict()}
        critic_cfg = actor_cfg | {"distribution_cfg": None}

    scale, shift = 1.0, 0.0
    if (normalizer := network.value_normalizer) is not None:
        scale, shift = normalizer.scale.item(), normalizer.mean.item()
    to_raw = scale / context.cfg.reward_scale, shift / context.cfg.reward_scale
    checkpoint = {
        "actor_state_dict": actor_state,
        "critic_state_dict": rescaled(critic_state, find_value_layer(critic, context.obs), *to_raw),
        "optimizer_state_dict": _fresh_optimizer(actor.template, critic, context),
        "infos": {"actor": actor_cfg, "critic": critic_cfg, "obs_groups": as_plain(context.obs_groups)},
    }
    if rnd is not None:
        checkpoint |= {"rnd_state_dict": rnd.state_dict(), "rnd_optimizer_state_dict": rnd.optimizer.state_dict()}
    return checkpoint


def _model_cfg(cfg: ModelCfg) -> dict[str, Any]:
    if not any(cfg.paper_parts.values()):
        return cfg.as_stock()
    return cfg.as_stock() | cfg.paper_parts | {"class_name": f"{PAPER_MODULE}:{PAPER_CLASSES[cfg.cls].__name__}"}


def _fresh_optimizer(actor: Any, critic: Any, context: Context) -> dict[str, Any]:
    """Return the state of rsl_rl's optimiser before its first step, at the present learning rate."""
    # Shared CNNs count twice, as in rsl_rl: each template has a copy.
    parameters = chain(actor.parameters(), critic.parameters())
    return resolve_optimizer(context.cfg.optimizer)(parameters, lr=context.trainer.learning_rate).state_dict()
