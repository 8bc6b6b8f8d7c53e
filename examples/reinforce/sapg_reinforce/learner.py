"""REINFORCE (Williams, 1992), as the smallest example of a learner."""

import copy
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import Field
from rsl_rl.models import MLPModel
from tensordict import TensorDict

from isaaclab_sapg import Learner, LearnerCfg


@dataclass
class ReinforceCfg(LearnerCfg):
    learning_rate: Annotated[float, Field(gt=0)] = 1e-3
    gamma: Annotated[float, Field(ge=0, le=1)] = 0.99


class Reinforce(Learner):
    Cfg = ReinforceCfg

    def __init__(self, obs: TensorDict, env: Any, cfg: dict, device: str) -> None:
        super().__init__(obs, env, cfg, device)
        groups, actor = self.config["obs_groups"], self.config["actor"]
        keys = {key: actor[key] for key in ("hidden_dims", "activation", "distribution_cfg")}
        self.actor = MLPModel(obs, groups, "actor", env.num_actions, **copy.deepcopy(keys)).to(device)
        self.optimizer = torch.optim.Adam(self.actor.parameters(), lr=self.cfg.learning_rate)
        self.choices, self.outcomes = [], []

    def parts(self) -> dict:
        return {"actor": self.actor, "optimizer": self.optimizer}

    def sample_actions(self, obs: TensorDict) -> torch.Tensor:
        self.choices.append((obs.clone(), actions := self.actor(obs, stochastic_output=True)))
        return actions

    def store(self, step: Any) -> None:
        self.outcomes.append((step.rewards.clone(), step.dones))

    def learn(self) -> dict[str, float]:
        returns = [0.0]
        for rewards, dones in reversed(self.outcomes):
            returns.insert(0, rewards + self.cfg.gamma * ~dones * returns[0])
        advantages = torch.stack(returns[:-1])
        advantages = (advantages - advantages.mean(1, keepdim=True)) / (advantages.std() + 1e-8)
        obs, actions = map(torch.cat, zip(*self.choices, strict=True))
        self.actor(obs, stochastic_output=True)
        loss = -(advantages.flatten() * self.actor.get_output_log_prob(actions)).mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.choices, self.outcomes = [], []
        return {"policy": loss.item()}

    def get_policy(self, policy_id: int = 0) -> MLPModel:
        return self.actor
