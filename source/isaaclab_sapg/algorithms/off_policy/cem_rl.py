"""CEM-RL (Pourchot and Sigaud, 2019), arXiv:1810.01222, with a block of environments for each actor.

A Gaussian over the actor's weights is fitted to the better half of each generation. Half of the actors that are drawn
from it first take gradient steps on critics that learn from everyone's data, as in TD3.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from rsl_rl.env import VecEnv
from tensordict import TensorDict
from torch import nn
from torch.nn.utils import parameters_to_vector

from isaaclab_sapg.algorithms.learner import EnvStep
from isaaclab_sapg.algorithms.report import LEADER
from isaaclab_sapg.core.env_hooks import terminations
from isaaclab_sapg.core.validation import InputError

from .algorithm import OffPolicy
from .cfg import CemRlCfg, idle_off_policy_settings
from .equations import cem_update
from .networks import Actor


class Search(nn.Module):
    """The distribution, and the present generation. Row 0 of ``actors`` is the mean."""

    actors: torch.Tensor
    variance: torch.Tensor
    floor: torch.Tensor
    generation: torch.Tensor

    def __init__(self, mean: torch.Tensor, num_policies: int, variance: float) -> None:
        super().__init__()
        self.register_buffer("actors", mean.repeat(num_policies, 1))
        self.register_buffer("variance", torch.full_like(mean, variance))
        self.register_buffer("floor", mean.new_full((), variance))
        self.register_buffer("generation", mean.new_zeros(()))
        self.draw()

    def draw(self) -> None:
        """Replace the actors by mirrored pairs around the mean."""
        offsets = self.variance.sqrt() * torch.randn_like(self.actors[1::2])
        self.actors[1:] = self.actors[0] + torch.cat((offsets, -offsets))


class CemRl(OffPolicy):
    """An actor's fitness is the mean, over its environments, of a generation's rewards up to the first termination."""

    Cfg = CemRlCfg
    family = "cem_rl"

    def __init__(self, obs: TensorDict, env: VecEnv, cfg: Mapping[str, Any], device: str) -> None:
        super().__init__(obs, env, cfg, device)
        self.search = Search(self._weights(), self.num_policies, self.cfg.cem.initial_variance)
        self._length = self.cfg.cem.generation_steps or int(torch.as_tensor(env.max_episode_length).max())
        self._per_env |= {name: torch.zeros(env.num_envs, device=device) for name in ("fitness", "age", "has_fallen")}
        # Each environment's place in its policy's block, so that one batched pass serves all actors.
        is_own = nn.functional.one_hot(self.policy_ids_cpu, self.num_policies)
        places = (is_own.cumsum(0) * is_own).sum(1) - 1
        self._places, self._block_size = places.to(device), int(places.max()) + 1
        self._block_sizes = is_own.sum(0).to(device)

    def parts(self) -> dict[str, Any]:
        return super().parts() | {"search": self.search}

    def explore(self, obs: torch.Tensor) -> torch.Tensor:
        """Return each actor's actions. Only their weights are noisy."""
        network, blocks = self.actor.network, obs.new_zeros(self.num_policies, self._block_size, obs.shape[1])
        blocks[self.policy_ids, self._places] = self.actor.obs_normalizer(obs)
        shapes = {name: weight.shape for name, weight in network.named_parameters()}
        columns = self.search.actors.split([shape.numel() for shape in shapes.values()], dim=1)
        weights = {name: x.unflatten(1, shape) for (name, shape), x in zip(shapes.items(), columns, strict=True)}
        outputs = torch.vmap(lambda own, block: torch.func.functional_call(network, own, block))(weights, blocks)
        return outputs[self.policy_ids, self._places].tanh()

    def store(self, step: EnvStep) -> None:
        super().store(step)
        fitness, age, has_fallen = (self._per_env[name] for name in ("fitness", "age", "has_fallen"))
        fitness += step.rewards * (age < self._length) * (1 - has_fallen)
        has_fallen.masked_fill_(terminations(self.env, step.dones, step.extras), 1.0)
        age += 1

    def gradient_steps(self) -> Iterable[dict[str, torch.Tensor]]:
        """If the generation is over, fit the distribution, draw the next one, and train its first half."""
        search, cem, state = self.search, self.cfg.cem, self._per_env
        if state["age"][0] >= self._length or state["has_fallen"].all():
            fitness = search.floor.new_zeros(self.num_policies).index_add(0, self.policy_ids, state["fitness"])
            fitness /= self._block_sizes
            search.actors[0], search.variance[:] = cem_update(
                search.actors[0], search.actors[1:], fitness[1:], search.floor
            )
            search.floor += 0.05 * (cem.final_variance - search.floor)
            search.generation += 1
            search.draw()
            for name in ("fitness", "age", "has_fallen"):
                state[name].zero_()
            for index in range(1, self.num_policies // 2 + 1) if self.is_warm else ():
                _write(self.actor, search.actors[index])
                yield from (self.trainer.critic_step(self.sample_batch()) for _ in range(cem.critic_updates))
                self.trainer.actor_optimizer.state.clear()
                yield from (self.trainer.actor_step(self.sample_batch(), 1) for _ in range(cem.actor_updates))
                search.actors[index] = self._weights()
            _write(self.actor, search.actors[0])
        self.report.add({"Ensemble/generation": search.generation, "CEM/std": search.variance.sqrt().mean()})

    def get_policy(self, policy_id: int = LEADER) -> Actor:
        """Return the mean, or a copy of one of the present generation's actors."""
        if self._checked_id(policy_id) == LEADER:
            return self.actor
        return _write(copy.deepcopy(self.actor), self.search.actors[policy_id])

    def load_state(self, checkpoint: dict[str, Any], wanted: dict[str, bool], strict: bool) -> None:
        wanted["search"] = wanted.get("actor", False)
        super().load_state(checkpoint, wanted, strict)

    def _weights(self) -> torch.Tensor:
        return parameters_to_vector(self.actor.parameters()).detach()

    @classmethod
    def resolve(cls, cfg: Mapping[str, Any]) -> dict[str, Any]:
        resolved = super().resolve(cfg)
        if resolved["algorithm"]["num_policies"] % 2 == 0:
            raise InputError("algorithm.num_policies must be odd: cem_rl has a mean, and actors in mirrored pairs.")
        if resolved["algorithm"]["policy"] != "deterministic" or resolved["actor"]["residual"]:
            raise InputError("cem_rl searches over the weights of a deterministic MLP. Leave policy and residual out.")
        return resolved

    @staticmethod
    def idle_settings(cfg: Mapping[str, Any]) -> dict[tuple[str, ...], str]:
        keys = ("updates_per_step", "actor_interval", "held_noise_steps", "noise.min_std", "noise.max_std")
        reason = "on cem_rl, whose actors explore by their weights and are updated once a generation"
        return {tuple(f"algorithm.{key}" for key in keys): reason, **idle_off_policy_settings(cfg)}

    @classmethod
    def check_can_train(cls, cfg: Mapping[str, Any], num_envs: int) -> None:
        super().check_can_train(cfg, num_envs)
        if num_envs < (count := cfg["algorithm"]["num_policies"]):
            raise InputError(f"{count} policies cannot train in {num_envs} environments. Use at least {count}.")


@torch.no_grad()
def _write(actor: Actor, weights: torch.Tensor) -> Actor:
    """Copy the weights in. torch's ``vector_to_parameters`` would share their memory."""
    parameters = list(actor.parameters())
    for parameter, values in zip(parameters, weights.split([x.numel() for x in parameters]), strict=True):
        parameter.copy_(values.view_as(parameter))
    return actor
