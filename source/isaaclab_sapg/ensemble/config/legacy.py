"""The keys that configs carry for rsl_rl before version 5. They pass where they ask for nothing else than runs."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

from isaaclab_sapg.validation import InputError

from .classes import as_plain

LEGACY_MODEL_KEYS = ("stochastic", "init_noise_std", "noise_std_type", "state_dependent_std")
_DEFAULTS = {"noise_std_type": "scalar", "state_dependent_std": False}
"""Isaac Lab's. The other two have none."""

CONVERSION = "Pass the config class through isaaclab_rl.rsl_rl.handle_deprecated_rsl_rl_cfg before to_dict()."


def check_legacy_keys(cfg: Mapping[str, Any], prefix: str = "") -> None:
    """Raise :class:`InputError`, naming the key to use, for an old key that contradicts the present ones.

    ``prefix`` is given for keys from the command line.
    """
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
            if isinstance(given, Real | str) and given != value:
                remedy = f"Set {prefix}actor.{successor}." if model.get("distribution_cfg") else CONVERSION
                message = f"{prefix}{role}.{key} has no effect in rsl_rl 5. {remedy}"
                if given != _DEFAULTS.get(key):
                    raise InputError(message)
                if prefix:  # Every config has the defaults, but this one was typed.
                    print(f"[WARNING] {message}", flush=True)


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
