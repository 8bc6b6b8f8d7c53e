"""rsl_rl's curiosity reward, Random Network Distillation. All policies share one sense of what is new."""

from __future__ import annotations

import copy
from typing import Any

import torch
from rsl_rl.extensions import RandomNetworkDistillation, resolve_rnd_config

from isaaclab_sapg.algorithms.ensemble.extension import Context, Extension
from isaaclab_sapg.algorithms.ensemble.models.actor_critic import Output
from isaaclab_sapg.algorithms.ensemble.models.building import buffers_in_place
from isaaclab_sapg.algorithms.ensemble.sapg import Loss
from isaaclab_sapg.algorithms.ensemble.storage import Minibatch, Rollout
from isaaclab_sapg.algorithms.learner import EnvStep
from isaaclab_sapg.core.validation import InputError


class RndReward(Extension):
    """Built from ``algorithm.rnd_cfg``."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        if not hasattr(getattr(context.env, "unwrapped", None), "step_dt"):
            raise InputError("rsl_rl scales algorithm.rnd_cfg.weight by env.unwrapped.step_dt. Give the env that.")
        cfg = {"rnd_cfg": copy.deepcopy(context.cfg.rnd_cfg)}  # rsl_rl writes into it.
        cfg = resolve_rnd_config(cfg, context.obs, context.obs_groups, context.env)
        self.rnd = RandomNetworkDistillation(device=context.device, **cfg["rnd_cfg"])
        self.rewards: list[torch.Tensor] = []
        """Of each step of this rollout so far, in the environment's units."""

    @property
    def optimizer(self) -> torch.optim.Optimizer:  # type: ignore[override]
        return self.rnd.optimizer

    def on_step(self, step: EnvStep) -> None:
        self.rewards[step.number :] = [self.rnd.get_intrinsic_reward(step.obs)]

    def on_rewards(self, rollout: Rollout) -> None:
        # It depends on the next state alone, so it also holds for a policy that borrows the transition.
        rollout.rewards += self.context.cfg.reward_scale * torch.stack(self.rewards)

    def on_loss(self, batch: Minibatch, output: Output, loss: Loss) -> None:
        loss.add("rnd", self.rnd.compute_loss(batch.critic_feed.obs))

    def after_update(self, rollout: Rollout, iteration: int) -> None:
        with buffers_in_place(self.rnd):
            self.rnd.update_normalization(rollout.observations[:-1].flatten(0, 1))

    def save(self) -> dict[str, Any]:
        """rsl_rl saves no step count, so its weight's schedule would start again on a resume."""
        return {"model": self.rnd.state_dict(), "steps": self.rnd.update_counter}

    def load(self, state: dict[str, Any]) -> None:
        self.rnd.load_state_dict(state["model"])
        self.rnd.update_counter = state["steps"]
