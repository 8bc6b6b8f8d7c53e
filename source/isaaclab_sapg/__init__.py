"""SAPG, EPO and CPO for Isaac Lab and rsl_rl."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .versions import check_rsl_rl

if TYPE_CHECKING:
    from .baselines.convert import to_ensemble
    from .ensemble.algorithm import Ensemble
    from .ensemble.extensions.protocol import Extension
    from .runner.runner import EnsembleRunner

__all__ = ["Ensemble", "EnsembleRunner", "Extension", "to_ensemble"]

_MODULES = {
    "Ensemble": ".ensemble.algorithm",
    "EnsembleRunner": ".runner.runner",
    "Extension": ".ensemble.extensions.protocol",
    "to_ensemble": ".baselines.convert",
}


def __getattr__(name: str) -> Any:
    # Every isaaclab command imports this package to register its tasks, and should not pay for torch.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    check_rsl_rl()
    return getattr(import_module(_MODULES[name], __name__), name)
