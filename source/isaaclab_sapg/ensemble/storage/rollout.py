"""A finished rollout, readable as rows for any policy."""

from __future__ import annotations

import torch
from tensordict import TensorDict

from isaaclab_sapg.ensemble.models.actor_critic import ActorCritic, Feed
from isaaclab_sapg.ensemble.models.recurrence import Resets, find_restarts

from .transitions import EnsembleStorage


class Rollout:
    """Views of the storage with shapes ``[T, N]`` and ``[T, N, A]``, and the networks' inputs for them.

    A window is one environment's ``T`` steps. Windows are chosen on the host, so choosing never waits for the device.
    """

    def __init__(self, storage: EnsembleStorage, network: ActorCritic, last_obs: TensorDict) -> None:
        self.device = storage.device
        self.num_steps, self.num_envs = storage.num_transitions_per_env, storage.num_envs
        self.policy_ids = storage.policy_ids[0]
        self.actions = storage.actions
        self.means, self.stds = storage.distribution_params
        self.log_probs = storage.actions_log_prob.squeeze(-1)
        self.rewards = storage.rewards.squeeze(-1)
        self.dones = storage.dones.squeeze(-1).bool()
        self.time_outs = storage.time_outs.squeeze(-1)
        self.inputs = [torch.cat((m.inputs(storage.observations), m.inputs(last_obs)[None])) for m in network.models]
        """For each trunk, normalised observations ``[T + 1, N, D]`` that end with the one after the window."""
        self._start_states = storage.start_states
        self.is_recurrent = any(state is not None for state in self._start_states)
        self._host_dones = self.dones.cpu() if self.is_recurrent else None

    def windows(
        self, trunk: int, envs: torch.Tensor, policy_ids: torch.Tensor, num_steps: int | None = None, loop: bool = False
    ) -> Feed:
        """Return the windows of ``envs`` as the policies ``policy_ids`` would read them. Both are ``[W]``, on the host.

        A recurrent trunk starts from the state that the environment's own policy had at the window's start.
        ``num_steps`` is ``T`` unless given, and at most ``T + 1``. With ``loop``, the feed suits compiled code.
        """
        num_steps = num_steps or self.num_steps
        on_device, state = envs.to(self.device), self._start_states[trunk]
        restarts: Resets = None
        if state is not None and self._host_dones is not None:
            state = state.index_select(2, on_device)
            dones = self._host_dones[:, envs]
            restarts = dones.to(self.device) if loop else find_restarts(dones, num_steps, self.device)
        inputs = self.inputs[trunk][:num_steps].index_select(1, on_device)
        return Feed(inputs, policy_ids.to(self.device), state, restarts)
