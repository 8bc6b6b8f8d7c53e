"""The keys under ``cfg["actor"]`` and ``cfg["critic"]``: rsl_rl's, and three from the papers' networks."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from rsl_rl.utils import resolve_nn_activation

from isaaclab_sapg.validation import InputError, as_type, check_range, suggest

_MODELS = ("MLPModel", "RNNModel")
_DISTRIBUTIONS = ("GaussianDistribution", "HeteroscedasticGaussianDistribution")
# Isaac Lab's model configs carry these for rsl_rl before version 5.
_DEPRECATED = ("stochastic", "init_noise_std", "noise_std_type", "state_dependent_std")


@dataclass
class DistributionCfg:
    class_name: str = "GaussianDistribution"
    init_std: float = 1.0
    std_range: tuple[float, float] = (1e-6, 1e6)
    std_type: Literal["scalar", "log"] = "scalar"
    learn_std: bool = True

    @property
    def state_dependent(self) -> bool:
        return self.class_name == "HeteroscedasticGaussianDistribution"


@dataclass
class ModelCfg:
    class_name: str = "MLPModel"
    hidden_dims: list[int] = field(default_factory=lambda: [256, 256, 256])
    activation: str = "elu"
    obs_normalization: bool = False
    distribution_cfg: DistributionCfg | None = None
    rnn_type: Literal["lstm", "gru"] = "lstm"
    rnn_hidden_dim: int = 256
    rnn_num_layers: int = 1

    obs_clip: float | None = None
    """Bound on normalised observations."""
    rnn_layer_norm: bool = False
    """Whether a LayerNorm follows the recurrent layers."""
    zero_init_bias: bool = False
    """Whether the linear layers' biases start at zero."""

    @property
    def is_recurrent(self) -> bool:
        return self.class_name == "RNNModel"


def parse_model(cfg: dict[str, Any], name: str) -> ModelCfg:
    """Return ``cfg[name]``, for ``name`` ``actor`` or ``critic``, as checked settings."""
    if not cfg.get(name):
        raise InputError(f"The config has no '{name}' model. rsl_rl 5 configs have 'actor' and 'critic' entries.")
    values = {key: value for key, value in cfg[name].items() if key not in _DEPRECATED}
    values["class_name"] = rsl_rl_class(f"{name}.class_name", values.get("class_name", "MLPModel"), _MODELS)
    if distribution := values.get("distribution_cfg"):
        kind = rsl_rl_class(f"{name}.distribution_cfg.class_name", distribution.get("class_name"), _DISTRIBUTIONS)
        values["distribution_cfg"] = {**distribution, "class_name": kind}
    if isinstance(values.get("rnn_type"), str):
        values["rnn_type"] = values["rnn_type"].lower()
    model = as_type(name, values, ModelCfg)
    _check_values(model, name)
    return model


def rsl_rl_class(key: str, value: Any, supported: tuple[str, ...]) -> str:
    """Return the plain name of a supported rsl_rl class, however the config spells it, or refuse it by name."""
    spelled = f"{value.__module__}.{value.__name__}" if isinstance(value, type) else str(value)
    module, _, name = spelled.replace(":", ".").rpartition(".")
    if name not in supported or module.split(".")[0] not in ("", "rsl_rl"):
        raise InputError(f"{spelled} ({key}) is not supported in an ensemble. {suggest(name, supported)}")
    return name


def _check_values(model: ModelCfg, name: str) -> None:
    if not model.hidden_dims:
        raise InputError(f"{name}.hidden_dims needs at least one layer.")
    for width in model.hidden_dims:
        if width != -1:  # rsl_rl's mark for "as wide as the input"
            check_range(f"{name}.hidden_dims", width, least=1)
    check_range(f"{name}.rnn_hidden_dim", model.rnn_hidden_dim, least=1)
    check_range(f"{name}.rnn_num_layers", model.rnn_num_layers, least=1)
    if model.obs_clip is not None:
        check_range(f"{name}.obs_clip", model.obs_clip, above=0)
    try:
        resolve_nn_activation(model.activation)
    except ValueError as error:
        raise InputError(f"{name}.activation: {error}") from None
    distribution = model.distribution_cfg
    if (distribution is None) == (name == "actor"):
        raise InputError(
            f"The actor needs a distribution_cfg and the critic takes none. Change {name}.distribution_cfg."
        )
    if distribution is not None:
        check_range(f"{name}.distribution_cfg.init_std", distribution.init_std, above=0)
        if not 0 <= distribution.std_range[0] <= distribution.std_range[1]:
            raise InputError(f"{name}.distribution_cfg.std_range must be (low, high), not {distribution.std_range}.")
