"""Saves and loads an ensemble's networks, optimisers and extensions, also as checkpoints of rsl_rl's own PPO.

A checkpoint of PPO is an ensemble whose policies agree, and any one policy of an ensemble is such a checkpoint.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain
from typing import Any

import torch
from rsl_rl.utils import resolve_optimizer

from isaaclab_sapg.algorithms.checkpoint_checks import check_fits
from isaaclab_sapg.algorithms.learner import ASSIGNED
from isaaclab_sapg.algorithms.model_cfg import ModelCfg
from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.plain import as_plain

from .extension import Context, Extension
from .models.building import PAPER_CLASSES, build_model, find_output_layer
from .models.conditioning import LatentModel
from .models.value_units import find_value_layer, rescaled, scale_values


def save_parts(context: Context, extensions: Mapping[str, Extension]) -> dict[str, Any]:
    """Return each part's state as ``<name>_state_dict``, which is how rsl_rl names them."""
    network = context.network
    parts: dict[str, Any] = {
        "actor": network.actor,
        "critic": network.critic,
        "value_normalizer": network.value_normalizer,
    }
    parts |= {"optimizer": context.trainer.optimizer}
    parts |= {f"{name}_optimizer": extension.optimizer for name, extension in extensions.items()}
    states = {name: part.state_dict() for name, part in parts.items() if part is not None}
    states |= {name: state for name, extension in extensions.items() if (state := extension.save())}
    return {f"{name}_state_dict": state for name, state in states.items()}


def load_parts(
    checkpoint: dict[str, Any],
    wanted: Mapping[str, bool],
    strict: bool,
    from_one_policy: bool,
    context: Context,
    extensions: Mapping[str, Extension],
) -> None:
    """Restore the ``wanted`` parts. An extension that the checkpoint lacks stays as it is.

    With ``from_one_policy``, every policy becomes the checkpoint's only one, and the optimiser has no moments.
    """
    network = context.network
    states = {
        key.removesuffix("_state_dict"): state for key, state in checkpoint.items() if key.endswith("_state_dict")
    }
    models = {name: getattr(network, name) for name in ("actor", "critic") if wanted.get(name)}
    extensions = {
        name: extension
        for name, extension in extensions.items()
        if name in states and wanted.get(name, wanted.get(extension.loads_with, False))
    }
    unfolded = [name for name, model in models.items() if from_one_policy and isinstance(model, LatentModel)]
    states |= {name: models[name].as_template_state(states[name]) for name in unfolded}
    if from_one_policy and "optimizer" in states:
        states["optimizer"] = states["optimizer"] | {"state": {}}
    if strict:
        for name, model in models.items():
            check_fits(states[name], (model.template if name in unfolded else model).state_dict(), name)
        for name, extension in extensions.items():
            check_fits(states[name], extension.save(), name, whole=False)

    for name, model in models.items():
        if name in unfolded:
            model.unfold(states[name])
        else:
            model.load_state_dict(states[name], strict=strict)
    if "critic" in models and network.value_normalizer is not None and "value_normalizer" in states:
        network.value_normalizer.load_state_dict(states["value_normalizer"])
    if "critic" in models:
        settings = checkpoint["config"]["algorithm"] | checkpoint[ASSIGNED]
        scale_values(network, context.cfg.reward_scale / settings["reward_scale"], context.obs)
    if wanted.get("optimizer") and checkpoint["config"]["algorithm"]["optimizer"] == context.cfg.optimizer:
        context.trainer.load_state_dict(states["optimizer"])
    for name, extension in extensions.items():
        extension.load(states[name])
        if extension.optimizer is not None and f"{name}_optimizer" in states:
            state = states[f"{name}_optimizer"]
            if not wanted.get("iteration"):  # A new run has its own rate, and takes only the moments.
                state = state | {"param_groups": extension.optimizer.state_dict()["param_groups"]}
            extension.optimizer.load_state_dict(state)


PAPER_MODULE = "paper_models"
"""The name under which ``models/papers.py`` goes beside an exported checkpoint that needs it."""


@torch.no_grad()
def load_stock(checkpoint: dict[str, Any], wanted: Mapping[str, bool], context: Context, rnd: Any) -> None:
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
        logger.info(f"The value's last layer starts anew, because rsl_rl's critic has no algorithm.{key}.")
    if wanted.get("optimizer") and "optimizer_state_dict" in checkpoint:
        context.trainer.load_state_dict({**checkpoint["optimizer_state_dict"], "state": {}})


def _in_ensemble_units(state: dict[str, Any], critic: LatentModel, context: Context) -> dict[str, Any]:
    layer = find_value_layer(critic.template, context.obs)
    if context.cfg.value_normalization:  # The statistics that would give the old layer a meaning do not exist yet.
        fresh = critic.template.state_dict()
        return state | {key: fresh[key] for key in state if key.startswith(f"{layer}.")}
    return rescaled(state, layer, context.cfg.reward_scale, 0.0)


@torch.no_grad()
def save_stock(policy_id: int, context: Context, rnd: Any) -> dict[str, Any]:
    """Return what ``OnPolicyRunner.load`` reads. ``infos`` has the entries of a training config that it fits."""
    network, actor = context.network, context.network.actor
    actor_state, actor_cfg = actor.fold(policy_id), _model_cfg(network.actor_cfg)
    if isinstance(network.critic, LatentModel) and network.critic_cfg is not None:
        critic, critic_state, critic_cfg = (
            network.critic.template,
            network.critic.fold(policy_id),
            _model_cfg(network.critic_cfg),
        )
    else:  # The critic gets a copy of the trunk.
        with torch.random.fork_rng(devices=[]):  # Initialising layers must not disturb a seeded run.
            critic = build_model(network.actor_cfg, context.obs, context.obs_groups, "critic", 1, distribution_cfg=None)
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
        return as_plain(cfg.as_stock())
    return (
        as_plain(cfg.as_stock()) | cfg.paper_parts | {"class_name": f"{PAPER_MODULE}:{PAPER_CLASSES[cfg.cls].__name__}"}
    )


def _fresh_optimizer(actor: Any, critic: Any, context: Context) -> dict[str, Any]:
    """Return the state of rsl_rl's optimiser before its first step, at the present learning rate."""
    # Shared CNNs count twice, as in rsl_rl: each template has a copy.
    parameters = chain(actor.parameters(), critic.parameters())
    return resolve_optimizer(context.cfg.optimizer)(parameters, lr=context.trainer.learning_rate).state_dict()
