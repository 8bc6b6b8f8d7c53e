"""Turns one of a task's rsl_rl configs and the user's ``agent.*`` overrides into a checked training dict."""

from __future__ import annotations

import importlib.metadata
from dataclasses import MISSING
from typing import Any

from isaaclab.utils import to_dict
from isaaclab_rl.rsl_rl import handle_deprecated_rsl_rl_cfg

from isaaclab_sapg.baselines.convert import to_ensemble
from isaaclab_sapg.baselines.names import PBT, is_pbt, name_of
from isaaclab_sapg.baselines.pbt.settings import as_pbt
from isaaclab_sapg.devices import check_device
from isaaclab_sapg.ensemble.config.convert import (
    as_algorithm,
    check_choices_apply,
    is_ensemble,
    parse_train_cfg,
)
from isaaclab_sapg.ensemble.config.recipes import DEFAULT_ALGORITHM, STOCK
from isaaclab_sapg.trees import flattened, merged
from isaaclab_sapg.validation import InputError, check_choice, check_range

from .overrides import apply_override, as_tree

_ALGORITHM = "agent.algorithm."
_ADDED_KEYS = [
    f"agent.{role}.{key}"
    for role in ("actor", "critic")
    for key in ("obs_clip", "rnn_layer_norm", "zero_init_bias", "latent_layer")
]
"""An ensemble's keys of a model, which Isaac Lab's config classes lack."""


def make_train_cfg(
    agent_cfg: Any, algo: str | None, is_tuned: bool, settings: dict[str, str], device: str, groups: list[str] | None
) -> tuple[str, dict[str, Any]]:
    """Return the algorithm's name and its config.

    ``is_tuned`` says that the task registered it for that algorithm. ``groups`` are the task's observation groups,
    where they are known.
    """
    # These go into the dict, because the config's class does not know them, or not all their values.
    late = {
        key: text
        for key, text in settings.items()
        if key.startswith(("agent.torch_compile_mode", "agent.pbt."))
        or (algo != STOCK and (key.startswith(_ALGORITHM) or key in _ADDED_KEYS))
    }
    agent_cfg.device = device
    for key, text in settings.items():
        if key not in late:
            apply_override(agent_cfg, key, text)
    for name in ("actor", "critic", "algorithm"):
        if getattr(agent_cfg, name, True) is None:
            raise InputError(f"agent.{name} cannot be none. Set its keys instead.")
    if any(key.startswith("agent.policy.") for key in settings) and not isinstance(agent_cfg.actor, type(MISSING)):
        print(
            "[WARNING] agent.policy.* has no effect, because this task's config has agent.actor. Set that one's keys."
        )
    cfg = to_dict(handle_deprecated_rsl_rl_cfg(agent_cfg, importlib.metadata.version("rsl-rl-lib")))
    changes = as_tree(late).get("agent", {})
    chosen, for_pbt = changes.pop("algorithm", {}), changes.pop(PBT, {})
    cfg = merged(cfg, changes)
    if groups is not None:  # First, because a misspelt group would also trip the check of a shared trunk.
        for role, names in (cfg["obs_groups"] or {}).items():
            for name in names:
                check_choice(f"agent.obs_groups.{role}", name, groups)

    if algo == STOCK:
        if is_ensemble(cfg) or cfg["class_name"] != "OnPolicyRunner":
            raise InputError("--algo stock needs a config for rsl_rl's own PPO. Name one with --agent.")
    elif is_ensemble(cfg):
        before = name_of(flattened(cfg["algorithm"]))
        if is_pbt(cfg) and algo not in (None, PBT):
            raise InputError(f"This agent config is for pbt, and cannot become {algo}. Name another with --agent.")
        if algo is not None and not is_tuned:
            cfg["algorithm"] = cfg["algorithm"] if algo == PBT else as_algorithm(cfg["algorithm"], algo)
            if algo != before and "agent.experiment_name" not in settings:
                cfg["experiment_name"] = f"{cfg['experiment_name'].removesuffix(f'_{before}')}_{algo}"
        algo = algo or before
        if _parts_the_trunk(cfg, settings):
            print("[INFO] The critic reads other groups than the actor, so it gets a trunk of its own.")
            cfg["algorithm"]["shared_trunk"] = False
        if algo == PBT:
            cfg = as_pbt(cfg, chosen, for_pbt)
        else:
            cfg["algorithm"] = merged(cfg["algorithm"], chosen)
            check_choices_apply(algo, parse_train_cfg(cfg).algorithm, flattened(chosen))
    else:
        algo = algo or DEFAULT_ALGORITHM
        cfg = to_ensemble(cfg, algo, **chosen | ({PBT: for_pbt} if algo == PBT else {}))
        if "agent.experiment_name" not in settings:
            cfg["experiment_name"] += f"_{algo}"
    if for_pbt and algo != PBT:
        raise InputError(f"agent.pbt.{next(iter(for_pbt))} has no effect on {algo}. Add --algo pbt.")
    _check(cfg, settings)
    return algo, cfg


def _parts_the_trunk(cfg: dict[str, Any], settings: dict[str, str]) -> bool:
    """Whether an override asks for a privileged critic, and none keeps the config's shared trunk."""
    if f"{_ALGORITHM}shared_trunk" in settings or not any(key.startswith("agent.obs_groups") for key in settings):
        return False
    return cfg["algorithm"].get("shared_trunk") and cfg["obs_groups"].get("actor") != cfg["obs_groups"].get("critic")


def _check(cfg: dict[str, Any], settings: dict[str, str]) -> None:
    check_device(cfg["device"])
    idle = [key for key in settings if key.startswith("agent.critic.")]
    if idle and cfg["algorithm"].get("shared_trunk"):
        raise InputError(f"{idle[0]} has no effect with a shared trunk. Add {_ALGORITHM}shared_trunk=false.")
    check_range("agent.max_iterations", cfg["max_iterations"], least=1)
    if cfg["clip_actions"] is not None:
        check_range("agent.clip_actions", cfg["clip_actions"], above=0)
