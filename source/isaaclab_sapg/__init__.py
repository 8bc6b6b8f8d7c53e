"""SAPG, EPO and CPO for Isaac Lab and rsl_rl."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .algorithms.registry import register_algorithm
from .core.versions import VERSION, check_rsl_rl

if TYPE_CHECKING:
    from .algorithms.convert import to_ensemble
    from .algorithms.distillation import Distill
    from .algorithms.ensemble.algorithm import Ensemble
    from .algorithms.ensemble.extension import Extension
    from .algorithms.learner import Learner, LearnerCfg
    from .algorithms.off_policy.algorithm import OffPolicy
    from .algorithms.off_policy.cem_rl import CemRl
    from .algorithms.pbt.population import Population
    from .envs.gymnasium.vec_env import GymnasiumVecEnv
    from .training.runner import EnsembleRunner

__version__ = VERSION
__all__ = ["Ensemble", "EnsembleRunner", "Extension", "Learner", "LearnerCfg", "Population"]
__all__ += ["CemRl", "Distill", "GymnasiumVecEnv", "OffPolicy", "register_algorithm", "to_ensemble"]

_MODULES = {
    "CemRl": ".algorithms.off_policy.cem_rl",
    "Distill": ".algorithms.distillation",
    "GymnasiumVecEnv": ".envs.gymnasium.vec_env",
    "OffPolicy": ".algorithms.off_policy.algorithm",
    "Ensemble": ".algorithms.ensemble.algorithm",
    "EnsembleRunner": ".training.runner",
    "Extension": ".algorithms.ensemble.extension",
    "Learner": ".algorithms.learner",
    "LearnerCfg": ".algorithms.learner",
    "Population": ".algorithms.pbt.population",
    "to_ensemble": ".algorithms.convert",
}


def __getattr__(name: str) -> Any:
    # Every isaaclab command imports this package to register its tasks, and should not pay for torch.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    check_rsl_rl()
    return getattr(import_module(_MODULES[name], __name__), name)
