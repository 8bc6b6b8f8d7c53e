"""The public :func:`to_ensemble`: the learner's own conversion, and that to PBT."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from isaaclab_sapg.ensemble.config import convert
from isaaclab_sapg.ensemble.config.recipes import ALGORITHMS, DEFAULT_ALGORITHM
from isaaclab_sapg.validation import InputError, check_choice

from .names import PBT
from .pbt.settings import as_pbt


def to_ensemble(ppo_cfg: Mapping[str, Any], algo: str = DEFAULT_ALGORITHM, **settings: Any) -> dict[str, Any]:
    """Return a new training config that runs ``algo`` with the networks and PPO settings of ``ppo_cfg``.

    Args:
        ppo_cfg: An rsl_rl training dict. It is left unchanged.
        algo: ``ppo``, ``sapg``, ``epo``, ``cpo``, ``ecpo`` or ``pbt``.
        **settings: Keys of ``cfg["algorithm"]``. Dicts are merged key by key. ``pbt`` has those of ``cfg["pbt"]``.

    Raises:
        ValueError: If a setting is unknown, out of range or without effect, or a feature is not supported.
    """
    check_choice("The algorithm", algo, (*ALGORITHMS, PBT))
    if algo == PBT:
        own = settings.pop(PBT, {})
        return as_pbt(convert.to_ensemble(ppo_cfg, "ppo"), settings, own)
    if PBT in settings:
        raise InputError(f"The pbt settings have no effect on {algo}. Use the algorithm pbt.")
    return convert.to_ensemble(ppo_cfg, algo, **settings)
