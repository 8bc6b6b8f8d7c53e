"""The keys under ``cfg["actor"]`` and ``cfg["critic"]``: the model class's own, and four that an ensemble adds."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from rsl_rl.models import MLPModel, RNNModel
from rsl_rl.modules import HeteroscedasticGaussianDistribution
from rsl_rl.utils import resolve_nn_activation
from torch import nn

from isaaclab_sapg.core.classes import check_keywords, find_class, is_rsl_rls, keywords_of
from isaaclab_sapg.core.schema import Count, Positive, as_type
from isaaclab_sapg.core.validation import InputError, check_range

from .legacy_keys import LEGACY_MODEL_KEYS

ROLES = ("actor", "critic")
EXTRA_MODEL_KEYS = ("obs_clip", "rnn_layer_norm", "zero_init_bias", "latent_layer")

_SUPPLIED = ("obs", "obs_groups", "obs_set", "output_dim")
_RNN_KEYS = ("rnn_type", "rnn_hidden_dim", "rnn_num_layers")
_PAPER_DEFAULTS: dict[type, dict[str, Any]] = {
    MLPModel: {"obs_clip": None},
    RNNModel: {"obs_clip": None, "rnn_layer_norm": False},
}
_TYPES: dict[str, Any] = {
    "hidden_dims": list[int],
    "activation": str,
    "obs_normalization": bool,
    "rnn_type": Literal["lstm", "gru"],
    "rnn_hidden_dim": Count,
    "rnn_num_layers": Count,
    "obs_clip": Positive | None,
    "rnn_layer_norm": bool,
    "init_std": Positive,
    "std_range": tuple[float, float],
    "std_type": Literal["scalar", "log"],
    "learn_std": bool,
}
"""Of the keys of rsl_rl's own classes. A user's class may give the same names other meanings."""


@dataclass
class ModelCfg:
    cls: Any
    arguments: dict[str, Any]
    """The keywords of ``cls``."""
    paper_parts: dict[str, Any]
    """``obs_clip``, a bound on normalised observations, and ``rnn_layer_norm``. For ``MLPModel`` and ``RNNModel``."""
    zero_init_bias: bool
    """Whether the linear layers' biases start at zero."""
    latent_layer: str | None
    """The linear layer that reads the latent, by its name in the model. By default the head's first."""

    @property
    def is_recurrent(self) -> bool:
        return getattr(self.cls, "is_recurrent", False)

    def as_stock(self) -> dict[str, Any]:
        """Return the config of the same model for rsl_rl, without the papers' parts."""
        return {"class_name": _name(self.cls), **self.arguments}

    def as_dict(self) -> dict[str, Any]:
        """Return a config from which :func:`parse_model` makes the same settings."""
        ours = {"zero_init_bias": self.zero_init_bias, "latent_layer": self.latent_layer}
        return self.as_stock() | self.paper_parts | ours


def parse_model(cfg: Mapping[str, Any], name: str) -> ModelCfg:
    """Return ``cfg[name]``, for ``name`` ``actor`` or ``critic``, as checked settings."""
    if not cfg.get(name):
        raise InputError(f"The config has no '{name}' model. rsl_rl 5 configs have 'actor' and 'critic' entries.")
    values = {key: value for key, value in cfg[name].items() if key not in LEGACY_MODEL_KEYS}
    cls = find_class(f"{name}.class_name", values.pop("class_name", "MLPModel"), nn.Module)
    zero_init_bias = as_type(f"{name}.zero_init_bias", values.pop("zero_init_bias", False), bool)
    latent_layer = as_type(f"{name}.latent_layer", values.pop("latent_layer", None), str | None)
    paper_parts = {key: values.pop(key, default) for key, default in _PAPER_DEFAULTS.get(cls, {}).items()}
    if distribution := values.get("distribution_cfg"):
        values["distribution_cfg"] = _parse_distribution(f"{name}.distribution_cfg", distribution)
    if is_rsl_rls(cls) and bool(distribution) != (name == "actor"):
        raise InputError(
            f"The actor needs a distribution_cfg and the critic takes none. Change {name}.distribution_cfg."
        )
    arguments = _arguments(name, cls, _without_unused(name, cls, values))
    return ModelCfg(cls, arguments, _checked(name, paper_parts), zero_init_bias, latent_layer)


def _switched_off(values: Mapping[str, Any]) -> set[str]:
    """Return the keys of a model's config that say "no memory" or "no CNN". mjlab's configs always have them."""
    keys = set(_RNN_KEYS) if values.get("rnn_type", "") is None else set()
    return (keys | {key for key in ("cnn_cfg", "distribution_cfg") if values.get(key) is None}) & values.keys()


def _without_unused(name: str, cls: type, values: dict[str, Any]) -> dict[str, Any]:
    """Drop the keys that are switched off and that ``cls`` does not name. Refuse a memory that it would not have."""
    unused = _switched_off(values) - inspect.signature(cls).parameters.keys()
    if "rnn_type" not in unused:
        unused -= set(_RNN_KEYS)
    if is_rsl_rls(cls) and not getattr(cls, "is_recurrent", False):
        unused |= {"rnn_layer_norm"} if values.get("rnn_layer_norm") is False else set()
        asked = [key for key, value in values.items() if key.startswith("rnn_") and value and key not in unused]
        if asked:
            raise InputError(
                f"{name}.{asked[0]} has no effect, because the class {cls.__name__} has no memory. Set"
                f" {name}.class_name=RNNModel, or leave the key out."
            )
    return {key: value for key, value in values.items() if key not in unused}


def _parse_distribution(prefix: str, cfg: Any) -> dict[str, Any]:
    values = as_type(prefix, cfg, dict)
    cls = find_class(f"{prefix}.class_name", values.pop("class_name", None), nn.Module)
    if cls is HeteroscedasticGaussianDistribution and values.pop("learn_std", True) is False:
        raise InputError(f"{prefix}.learn_std=false has no effect: this distribution's network computes the std.")
    # A user's model may give its distribution further keywords, so only rsl_rl's own can be checked here.
    return {"class_name": _name(cls), **(_arguments(prefix, cls, values) if is_rsl_rls(cls) else values)}


def _name(cls: type) -> Any:
    """rsl_rl's classes have one spelling, so that two configs compare as equal."""
    return cls.__name__ if is_rsl_rls(cls) else cls


def _arguments(prefix: str, cls: type, values: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords for ``cls``. Those of rsl_rl's own classes are checked, and completed with its defaults."""
    if (parameters := keywords_of(cls, _SUPPLIED)) is None:
        return values
    idle = {key for key in values.keys() - parameters if values[key] is None}
    values = {key: value for key, value in values.items() if key not in idle}
    check_keywords(prefix, cls, values, _SUPPLIED)
    if not is_rsl_rls(cls):
        return values
    if isinstance(values.get("rnn_type"), str):
        values["rnn_type"] = values["rnn_type"].lower()
    return _checked(prefix, {key: values.get(key, parameter.default) for key, parameter in parameters.items()})


def _checked(prefix: str, given: dict[str, Any]) -> dict[str, Any]:
    values = {key: as_type(f"{prefix}.{key}", value, _TYPES.get(key, Any)) for key, value in given.items()}
    if values.get("hidden_dims") == []:
        raise InputError(f"{prefix}.hidden_dims needs at least one layer.")
    for width in values.get("hidden_dims", ()):
        if width != -1:  # rsl_rl's mark for "as wide as the input"
            check_range(f"{prefix}.hidden_dims", width, least=1)
    if "std_range" in values and not 0 <= values["std_range"][0] <= values["std_range"][1]:
        raise InputError(f"{prefix}.std_range must be (low, high), not {values['std_range']}.")
    if "activation" in values:
        check_activation(f"{prefix}.activation", values["activation"])
    return values


def check_activation(key: str, name: str) -> None:
    try:
        resolve_nn_activation(name)
    except ValueError as error:
        raise InputError(f"{key}: {error}") from None
