"""The rollout of an ensemble, and the training rows that index it.

A window is one environment's ``T`` steps of a rollout. A row is one transition together with the policy that it trains.
Rows come in kinds, always in this order:

- ``own``: each policy's own transitions, which are on-policy;
- ``relabelled``: transitions of followers that train the leader, which are off-policy;
- those that an extension adds, such as CPO's ``coupling``. Only that extension's loss reads them.

The first two kinds are the PPO rows.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict

from isaaclab_sapg.core.validation import NonFiniteError

from .models.actor_critic import States
from .models.conditioning import ModelInput
from .models.recurrence import Resets, find_restarts

ACTOR, CRITIC = 0, -1
"""Indices into the list of models. With a shared trunk the list has one entry, and both mean that."""

_HUGE = 1e15
"""Beyond this a value counts as infinite, because sums of its squares overflow float32."""


class EnsembleStorage(RolloutStorage):
    """One window of ``T`` steps from each of ``N`` environments.

    Rewards are stored as the environment gave them, apart from the time-out flags, because the bootstrap depends
    on which policy a row trains. Recurrent states are kept for the window's start only.
    """

    def __init__(
        self, policy_ids_cpu: torch.Tensor, num_steps: int, obs: TensorDict, num_actions: int, device: str
    ) -> None:
        super().__init__("rl", len(policy_ids_cpu), num_steps, obs.select(), [num_actions], device)
        groups = {name: torch.zeros(num_steps + 1, *x.shape, dtype=x.dtype, device=device) for name, x in obs.items()}
        self.all_observations = TensorDict(groups, [num_steps + 1, len(policy_ids_cpu)], device)
        """``[T + 1, N]``: :attr:`observations`, and the one after the window."""
        self.observations = self.all_observations[:-1]
        self.policy_ids_cpu = policy_ids_cpu
        """``[N]``, on the host: the policy that drives each environment."""
        self.policy_ids = policy_ids_cpu.to(device).expand(num_steps, -1)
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


Memory = tuple[torch.Tensor | None, Resets]
"""The ``state`` and ``restarts`` of a :class:`ModelInput`."""


class Rollout:
    """A finished rollout, as views ``[T, N]`` and ``[T, N, A]`` of the storage.

    Windows are chosen on the host, so choosing never waits for the device.
    """

    def __init__(self, storage: EnsembleStorage, reward_scale: float) -> None:
        self.device = storage.device
        self.num_steps, self.num_envs = storage.num_transitions_per_env, storage.num_envs
        self.policy_ids_cpu, self.policy_ids = storage.policy_ids_cpu, storage.policy_ids[0]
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
        """Return the recurrent state of the ``ACTOR`` or ``CRITIC`` at the start of these windows, and its resets.

        It starts from the state that the environment's own policy had. With ``loop``, the result suits compiled code.
        """
        state = self._start_states[model]
        if state is None or self._host_dones is None:
            return None, None
        dones = self._host_dones[:, envs]
        restarts = dones.to(self.device) if loop else find_restarts(dones, num_steps or self.num_steps, self.device)
        return state.index_select(2, envs.to(self.device)), restarts

    def windows(
        self, model: int, envs: torch.Tensor, policy_ids: torch.Tensor, num_steps: int | None = None
    ) -> ModelInput:
        """Return the windows of ``envs`` as the policies ``policy_ids`` would read them. Both are ``[W]``, on the host.

        ``num_steps`` is ``T`` unless given, and at most ``T + 1``.
        """
        readers = policy_ids.repeat_interleave(num_steps or self.num_steps).to(self.device)
        return ModelInput(
            self.observations_at(self.positions(envs, num_steps)), readers, *self.memory(model, envs, num_steps)
        )


OWN, RELABELLED = "own", "relabelled"


class Targets(NamedTuple):
    """What rows are trained towards. Every field has the rows' shape."""

    values: torch.Tensor
    """The trained policy's value before the update."""
    returns: torch.Tensor
    advantages: torch.Tensor
    log_mu: torch.Tensor
    """log μ, the centre of the ratio's clip range. 0 except on relabelled rows under the centred clip."""


class Rows(NamedTuple):
    """``W`` whole windows of ``T`` rows. They index the storage, and copy no observations."""

    envs: torch.Tensor
    policy_ids: torch.Tensor
    """Both ``[W]``, on the host."""
    targets: Targets
    """``[T, W]``."""
    counts: dict[str, int]
    """How many windows each kind has."""
    multiplicities: dict[str, float]
    """The weight of each kind: 1 over the share of its rows that was drawn."""

    @property
    def num_ppo(self) -> int:
        return self.counts[OWN] + self.counts[RELABELLED]

    def extended(
        self, kind: str, envs: torch.Tensor, policy_ids: torch.Tensor, targets: Targets, multiplicity: float = 1.0
    ) -> Rows:
        """Return these rows followed by the windows of a new kind."""
        return Rows(
            torch.cat((self.envs, envs)),
            torch.cat((self.policy_ids, policy_ids)),
            Targets(*(torch.cat(pair, dim=1) for pair in zip(self.targets, targets, strict=True))),
            self.counts | {kind: len(envs)},
            self.multiplicities | {kind: multiplicity},
        )

    def with_advantages(self, advantages: torch.Tensor) -> Rows:
        return self._replace(targets=self.targets._replace(advantages=advantages))


CPU_MICRO_BATCH_SIZE = 4096
"""The default on a CPU, where larger batches leave the cache and take fresh pages from the system at every step."""


def count_micro_batches(num_rows: int, micro_batch_size: int | None) -> int:
    """Return into how many micro-batches these rows must be split."""
    return 1 if micro_batch_size is None else max(math.ceil(num_rows / micro_batch_size), 1)


class Minibatch(NamedTuple):
    """``R`` rows. Those of a recurrent network are whole windows, one after another."""

    actor_feed: ModelInput
    critic_feed: ModelInput
    """Only the PPO rows."""
    actions: torch.Tensor
    behaviour_log_probs: torch.Tensor
    targets: Targets
    weights: torch.Tensor
    """Of the PPO rows: 1 for own ones, and λ for relabelled ones."""
    sizes: dict[str, int]
    """How many rows each kind has."""
    multiplicities: dict[str, float]

    @property
    def obs(self) -> TensorDict:
        return self.actor_feed.obs

    @property
    def policy_ids(self) -> torch.Tensor:
        """``[R]``: the policy that each row trains."""
        return self.actor_feed.policy_ids

    @property
    def num_ppo(self) -> int:
        """The own and the relabelled rows come first, and end here."""
        return self.sizes[OWN] + self.sizes[RELABELLED]

    def rows(self, kind: str) -> slice:
        """Return where the rows of one kind are."""
        start = sum(list(self.sizes.values())[: list(self.sizes).index(kind)])
        return slice(start, start + self.sizes[kind])
