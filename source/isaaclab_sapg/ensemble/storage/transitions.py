"""rsl_rl's rollout storage, tagged with the policy behind each transition."""

from __future__ import annotations

import torch
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict

from isaaclab_sapg.ensemble.models.actor_critic import States
from isaaclab_sapg.validation import NonFiniteError

LEADER = 0

_HUGE = 1e15
"""Beyond this a value counts as infinite, because sums of its squares overflow float32."""


def deal_environments(num_envs: int, num_policies: int, kinds: torch.Tensor | None = None) -> torch.Tensor:
    """Return each environment's policy, shape ``[N]``: equal blocks, shuffled the same way in every run.

    Environment 0 is the leader's. The shuffle matters because simulators lay terrains out in ranges and deal
    objects in rotation, so a regular split would give each policy a different task. Where ``kinds`` ``[N]`` tells
    the environments apart, the policies' shares of each kind differ by at most one environment.
    """
    order = torch.randperm(num_envs - 1, generator=torch.Generator().manual_seed(0)) + 1
    turns = torch.cat((order.new_zeros(1), order))
    if kinds is not None and num_policies > 1:
        turns = (kinds.cpu().unique(return_inverse=True)[1] * num_envs + turns).argsort().argsort()
    return (turns - turns[0]) % num_policies


class EnsembleStorage(RolloutStorage):
    """One window of ``T`` steps from each of ``N`` environments.

    Rewards are stored as the environment gave them, apart from the time-out flags, because the bootstrap depends
    on which policy a row trains. Recurrent states are kept for the window's start only.
    """

    def __init__(self, owners: torch.Tensor, num_steps: int, obs: TensorDict, num_actions: int, device: str) -> None:
        super().__init__("rl", len(owners), num_steps, obs.select(), [num_actions], device)
        groups = {name: torch.zeros(num_steps + 1, *x.shape, dtype=x.dtype, device=device) for name, x in obs.items()}
        self.all_observations = TensorDict(groups, [num_steps + 1, len(owners)], device)
        """``[T + 1, N]``: :attr:`observations`, and the one after the window."""
        self.observations = self.all_observations[:-1]
        self.owners = owners
        """``[N]``, on the host: the policy that drives each environment."""
        self.policy_ids = owners.to(device).expand(num_steps, -1)
        """``[T, N]``: the policy that chose each action."""
        self.time_outs = torch.zeros_like(self.dones, dtype=torch.bool)
        self.start_states: States = []
        self._slots = self.all_observations.unbind(0)

    def add_observation(self, obs: TensorDict) -> TensorDict:
        """Store the observation that the next step begins with, and return that copy.

        The environment may reuse its buffers, so this cannot wait for the step's outcome.
        """
        slot = self._slots[self.step]
        for name, group in slot.items():
            group.copy_(obs[name])
        return slot

    def add_step(self, transition: RolloutStorage.Transition, time_outs: torch.Tensor | None) -> None:
        """Append one transition for every environment."""
        self.add_transition(transition)
        if time_outs is None:
            self.time_outs[self.step - 1].zero_()
        else:
            self.time_outs[self.step - 1].copy_(time_outs.view(-1, 1))

    def check_finite(self) -> None:
        """Raise :class:`NonFiniteError`, naming the earliest culprit, if the environment sent a NaN or infinity."""
        # Each entry has a name, steps [T, N, ...] and a start in half steps. A reward comes just after the next
        # observation, so that the observation is named when both are bad.
        series = [("the reward", self.rewards, 3)]
        for key, steps in self.all_observations.items():
            if steps.dim() <= 3:  # In a depth image, infinity and NaN are ordinary readings.
                series.append((f"observation group '{key}'", steps, 0))
        extremes = torch.stack([torch.stack(torch.aminmax(steps.float())) for _, steps, _ in series])
        if (extremes.abs() < _HUGE).all():
            return
        faults = []
        for name, steps, start in series:
            bad = ~(steps.float().abs() < _HUGE).reshape(*steps.shape[:2], -1).all(dim=-1)
            if bad.any():
                step, env = bad.nonzero()[0].tolist()
                faults.append((start + 2 * step, env, name))
        _, env, name = min(faults)
        raise NonFiniteError(
            f"Environment {env} returned NaN or infinity in {name}. Training stopped before that reached the network."
            " Make the environment reset when its simulation diverges."
        )
