"""A finished rollout, readable as rows for any policy."""

from __future__ import annotations

import torch
from tensordict import TensorDict

from isaaclab_sapg.ensemble.models.conditioning import Feed
from isaaclab_sapg.ensemble.models.recurrence import Resets, find_restarts

from .transitions import EnsembleStorage

Memory = tuple[torch.Tensor | None, Resets]
"""The ``state`` and ``restarts`` of a :class:`Feed`."""


class Rollout:
    """Views of the storage with shapes ``[T, N]`` and ``[T, N, A]``.

    A window is one environment's ``T`` steps. Windows are chosen on the host, so choosing never waits for the device.
    """

    def __init__(self, storage: EnsembleStorage, reward_scale: float) -> None:
        self.device = storage.device
        self.num_steps, self.num_envs = storage.num_transitions_per_env, storage.num_envs
        self.owners, self.policy_ids = storage.owners, storage.policy_ids[0]
        """``[N]``: each environment's policy, on the host and on the device."""
        self.observations = storage.all_observations
        """``[T + 1, N]``, as the environment gave them. The last is the one after the window."""
        self.actions = storage.actions
        self.params = storage.distribution_params
        self.log_probs = storage.actions_log_prob.squeeze(-1)
        self.rewards = reward_scale * storage.rewards.squeeze(-1)
        """Scaled. They count for whichever policy a transition trains."""
        self.own_rewards = torch.zeros_like(self.rewards)
        """Added to those, but only for the policy that acted."""
        self.dones = storage.dones.squeeze(-1).bool()
        self.time_outs = storage.time_outs.squeeze(-1)
        self._flat_observations = {name: steps.flatten(0, 1) for name, steps in self.observations.items()}
        self._start_states = storage.start_states
        self.is_recurrent = any(state is not None for state in self._start_states)
        self.has_separate_critic = len(self._start_states) > 1
        self._host_dones = self.dones.cpu() if self.is_recurrent else None

    def positions(self, envs: torch.Tensor, num_steps: int | None = None) -> torch.Tensor:
        """Return where these windows are in a flattened ``[T, N]``. Shape ``[W * T]``, window after window."""
        steps = torch.arange(num_steps or self.num_steps, device=self.device)
        return (envs.to(self.device)[:, None] + steps * self.num_envs).flatten()

    def observations_at(self, positions: torch.Tensor) -> TensorDict:
        groups = {name: rows.index_select(0, positions) for name, rows in self._flat_observations.items()}
        return TensorDict(groups, positions.shape)

    def memory(self, model: int, envs: torch.Tensor, num_steps: int | None = None, loop: bool = False) -> Memory:
        """Return how the actor (0) or the critic (-1) enters the windows of ``envs``, and where it forgets in them.

        It starts from the state that the environment's own policy had. With ``loop``, the result suits compiled code.
        """
        state = self._start_states[model]
        if state is None or self._host_dones is None:
            return None, None
        dones = self._host_dones[:, envs]
        restarts = dones.to(self.device) if loop else find_restarts(dones, num_steps or self.num_steps, self.device)
        return state.index_select(2, envs.to(self.device)), restarts

    def windows(self, model: int, envs: torch.Tensor, policy_ids: torch.Tensor, num_steps: int | None = None) -> Feed:
        """Return the windows of ``envs`` as the policies ``policy_ids`` would read them. Both are ``[W]``, on the host.

        ``num_steps`` is ``T`` unless given, and at most ``T + 1``.
        """
        readers = policy_ids.repeat_interleave(num_steps or self.num_steps).to(self.device)
        return Feed(
            self.observations_at(self.positions(envs, num_steps)), readers, *self.memory(model, envs, num_steps)
        )
