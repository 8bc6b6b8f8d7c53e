"""The networks, optimisers and extensions in an ensemble's checkpoint."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from isaaclab_sapg.ensemble.config.convert import TrainCfg
from isaaclab_sapg.ensemble.extensions.protocol import Context, Extension
from isaaclab_sapg.ensemble.models.conditioning import LatentModel
from isaaclab_sapg.ensemble.models.value_units import scale_values

from .fitting import check_fits
from .formats import ASSIGNED


def save(context: Context, extensions: Mapping[str, Extension]) -> dict[str, Any]:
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


def load(
    checkpoint: dict[str, Any],
    wanted: Mapping[str, bool],
    strict: bool,
    spread: bool,
    cfg: TrainCfg,
    context: Context,
    extensions: Mapping[str, Extension],
) -> None:
    """Restore the ``wanted`` parts. An extension that the checkpoint lacks stays as it is.

    With ``spread``, the checkpoint has one policy, which every policy becomes. The optimiser then has no moments.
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
    unfolded = [name for name, model in models.items() if spread and isinstance(model, LatentModel)]
    states |= {name: models[name].as_template_state(states[name]) for name in unfolded}
    if spread and "optimizer" in states:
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
        settings = checkpoint["ensemble_cfg"]["algorithm"] | checkpoint.get(ASSIGNED, {})
        scale_values(network, context.cfg.reward_scale / settings["reward_scale"], context.obs)
    if wanted.get("optimizer") and checkpoint["ensemble_cfg"]["algorithm"]["optimizer"] == cfg.algorithm.optimizer:
        context.trainer.load_state_dict(states["optimizer"])
    for name, extension in extensions.items():
        extension.load(states[name])
        if extension.optimizer is not None and f"{name}_optimizer" in states:
            state = states[f"{name}_optimizer"]
            if not wanted.get("iteration"):  # A new run has its own rate, and takes only the moments.
                state = state | {"param_groups": extension.optimizer.state_dict()["param_groups"]}
            extension.optimizer.load_state_dict(state)
