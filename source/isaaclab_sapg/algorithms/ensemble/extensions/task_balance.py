"""What Isaac Lab's ``TaskBalancedPPO`` adds to PPO: each task's advantages are standardised apart."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from isaaclab_sapg.algorithms.ensemble.extension import Context, Extension
from isaaclab_sapg.algorithms.ensemble.storage import Rollout, Rows
from isaaclab_sapg.core.validation import InputError


class TaskBalance(Extension):
    """The task is the one-hot ``task_encoding_slice`` of the observation group ``task_encoding_obs_group``."""

    def __init__(
        self,
        context: Context,
        task_names: Sequence[str],
        task_encoding_obs_group: str,
        task_encoding_slice: Sequence[int],
    ) -> None:
        super().__init__(context)
        if context.cfg.normalize_advantage_per_mini_batch:
            raise InputError("Balancing tasks needs algorithm.normalize_advantage_per_mini_batch=false.")
        self._names, self._group, self._columns = task_names, task_encoding_obs_group, slice(*task_encoding_slice)
        if context.obs[self._group][:, self._columns].shape[1] != len(task_names):
            raise InputError(f"task_encoding_slice must have one column for each of {list(task_names)}.")
        self._spreads: dict[str, torch.Tensor | float] = {}

    def on_rows(self, rollout: Rollout, rows: Rows) -> Rows:
        encoding = rollout.observations[self._group][:-1, :, self._columns]
        tasks = encoding.argmax(-1)[:, rows.envs.to(rollout.device)]
        advantages = rows.targets.advantages.clone()
        for task, name in enumerate(self._names):
            selected = tasks == task
            own = advantages[selected]
            if len(own) == 0:
                raise InputError(f"The rollout has no step of the task '{name}'. Use more environments.")
            spread = own.std(correction=0)
            advantages[selected] = (own - own.mean()) / (spread + 1e-8)
            self._spreads[f"Loss/{name}_advantage_std"] = spread
            self._spreads[f"Loss/{name}_return_std"] = rows.targets.returns[selected].std(correction=0)
        return rows.with_advantages(advantages)

    def log(self) -> dict[str, torch.Tensor | float]:
        return self._spreads
