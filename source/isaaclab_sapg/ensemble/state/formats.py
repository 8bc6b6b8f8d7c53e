"""The versions of a checkpoint's contents, and the migrations between them.

They are here, and not beside the files in ``runs/``, because rsl_rl's own runner hands the algorithm a file's raw dict.
"""

from __future__ import annotations

from typing import Any

from isaaclab_sapg.validation import InputError

FORMAT_VERSION = 2

EVERYTHING = dict.fromkeys(("actor", "critic", "optimizer", "iteration", "rnd"), True)
"""What a ``load_cfg`` of None stands for."""

ASSIGNED = "assigned_settings"
"""A checkpoint's optional entry for the settings that differed from the config, and its key in ``load_cfg``."""

STOCK_CFG = "stock_cfg"
"""The entry that describes the models of rsl_rl's own PPO, where this package saved them."""

POPULATION = "population"
"""A checkpoint of PBT has the best learner at its top level, and all else under this key."""


def learner_states(checkpoint: dict[str, Any]) -> list[dict[str, Any]]:
    """Return each learner of a PBT checkpoint as a checkpoint of its own, with its mutated settings."""
    population = checkpoint[POPULATION]
    pairs = zip(population["learners"], population["rounds"]["hyperparameters"], strict=True)
    return [{ASSIGNED: {key: own[key] for key in own.keys() - {"learning_rate"}}} | state for state, own in pairs]


def is_ensembles(checkpoint: dict[str, Any]) -> bool:
    """Whether an ensemble made the checkpoint, and not rsl_rl's own PPO."""
    return "ensemble_cfg" in checkpoint


def must_spread(checkpoint: dict[str, Any], algorithm: Any) -> bool:
    """Whether the checkpoint is of ``ppo`` or ``pbt``, whose one policy has no latent, and these settings are not."""
    saved = checkpoint["ensemble_cfg"]["algorithm"]
    policies = saved["num_policies"], saved["latent_dim"]
    if POPULATION in checkpoint:
        return True
    return policies == (1, 0) and policies != (algorithm.num_policies, algorithm.latent_dim)


def upgraded(checkpoint: Any, name: str) -> dict[str, Any]:
    """Return a checkpoint of this package, or of rsl_rl's PPO, in today's format. Refuse anything else."""
    if not isinstance(checkpoint, dict) or "actor_state_dict" not in checkpoint:
        raise InputError(
            f"{name} was not written by isaaclab_sapg, or by the PPO of rsl_rl 5. Use a model_<iteration>.pt of those."
        )
    # Earlier releases kept Isaac Lab's curricula only with what resuming needs.
    checkpoint = {"isaac_lab": checkpoint.get("resume", {}).get("ranks", [{}])[0].get("isaac_lab", {}), **checkpoint}
    version = checkpoint.get("format_version")
    if version is None:
        return _from_rsl_rl(checkpoint)
    if version > FORMAT_VERSION:
        raise InputError(
            f"{name} has checkpoint format {version}, and this version reads up to {FORMAT_VERSION}. Upgrade"
            " isaaclab_sapg."
        )
    return _from_format_1(checkpoint) if version == 1 else checkpoint


def _from_rsl_rl(checkpoint: dict[str, Any]) -> dict[str, Any]:
    unknown = dict.fromkeys(("task", "num_observations", "num_actions", "curriculum", "infos"))
    progress = {"iteration": checkpoint.get("iter", -1) + 1, "env_steps": 0}
    return {**unknown, **checkpoint, "format_version": FORMAT_VERSION, "progress": progress}


def _from_format_1(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """The same tensors in the same order, so the optimiser's state fits. Those of rsl_rl's model gain a prefix."""
    is_shared = checkpoint["ensemble_cfg"]["algorithm"]["shared_trunk"]
    models = {
        name: {key if key == "latents" else f"model.{key}": value for key, value in checkpoint[name].items()}
        for name in ("actor_state_dict",) + (() if is_shared else ("critic_state_dict",))
    }
    return checkpoint | models | {"format_version": 2}
