"""Accepts keys from before rsl_rl 5 only if they agree with the new keys. Isaac Lab's configs still have them."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

from isaaclab_sapg.core.plain import as_plain
from isaaclab_sapg.core.validation import InputError

LEGACY_MODEL_KEYS = ("stochastic", "init_noise_std", "noise_std_type", "state_dependent_std")


_DEFAULTS = {"noise_std_type": "scalar", "state_dependent_std": False}
"""Isaac Lab's. The other two have none."""


CONVERSION = "Pass the config class through isaaclab_rl.rsl_rl.handle_deprecated_rsl_rl_cfg before to_dict()."


def check_legacy_keys(cfg: Mapping[str, Any], is_typed: bool = False) -> None:
    """Raise :class:`InputError`, naming the key to use, for an old key that contradicts the present ones.

    Every config has the old keys' defaults, so those pass unless the user typed them as overrides.
    """
    prefix = "agent." if is_typed else ""
    if cfg.get("policy") and not cfg.get("actor"):
        raise InputError(f"The config has a 'policy' entry, and rsl_rl 5 needs 'actor' and 'critic'. {CONVERSION}")
    if cfg.get("empirical_normalization") is True and not (cfg.get("actor") or {}).get("obs_normalization"):
        raise InputError(
            f"{prefix}empirical_normalization has no effect. Set {prefix}actor.obs_normalization, and the critic's."
        )
    for role in ("actor", "critic"):
        model = cfg.get(role) or {}
        for key, (successor, value) in _successors(model.get("distribution_cfg") or {}).items():
            given = model.get(key)
            if isinstance(given, Real | str) and given != value and (is_typed or given != _DEFAULTS.get(key)):
                remedy = f"Set {prefix}actor.{successor}." if model.get("distribution_cfg") else CONVERSION
                raise InputError(f"{prefix}{role}.{key} has no effect in rsl_rl 5. {remedy}")


def _successors(distribution: Mapping[str, Any]) -> dict[str, tuple[str, Any]]:
    """Return, for each old key, the present one and the value that the old one would have for this distribution."""
    return {
        "stochastic": ("distribution_cfg", bool(distribution)),
        "init_noise_std": ("distribution_cfg.init_std", distribution.get("init_std", 1.0)),
        "noise_std_type": ("distribution_cfg.std_type", distribution.get("std_type", "scalar")),
        "state_dependent_std": (
            "distribution_cfg.class_name=HeteroscedasticGaussianDistribution",
            "Heteroscedastic" in str(as_plain(distribution.get("class_name"))),
        ),
    }
