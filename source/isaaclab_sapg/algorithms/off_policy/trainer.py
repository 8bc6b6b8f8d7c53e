"""The gradient steps of the critics, the actor and the temperature. None of them waits for the device."""

from __future__ import annotations

import math

import torch
from torch import nn

from .cfg import OffPolicyCfg
from .equations import project_onto_atoms, target_entropy
from .networks import Actor, Critics, evaluate, normalize_weights
from .replay import Batch


class Trainer:
    """Owns the optimisers. The networks are in training mode only inside a step, for their BatchNorm layers."""

    def __init__(
        self, actor: Actor, critics: Critics, cfg: OffPolicyCfg, is_residual: dict[str, bool], device: str
    ) -> None:
        self.actor, self.critics, self.cfg, self._is_residual = actor, critics, cfg, is_residual
        start = torch.tensor(math.log(cfg.entropy.initial_temperature), device=device)
        self.temperature = nn.ParameterDict({"log": nn.Parameter(start)})
        self._weights, self._critic_weights = list(actor.parameters()), list(critics.online.parameters())
        self._target_weights = list(critics.target.parameters())
        self.actor_optimizer, self.critic_optimizer = (
            torch.optim.AdamW(weights, cfg.learning_rate, weight_decay=cfg.weight_decay, fused=True)
            for weights in (self._weights, self._critic_weights)
        )
        self.temperature_optimizer = torch.optim.Adam([self.temperature["log"]], cfg.entropy.learning_rate, fused=True)

    def set_rate(self, rate: float) -> None:
        """Set the networks' rate. The temperature's changes by the same factor."""
        self.actor_optimizer.param_groups[0]["lr"] = self.critic_optimizer.param_groups[0]["lr"] = rate
        self.temperature_optimizer.param_groups[0]["lr"] = (
            self.cfg.entropy.learning_rate * rate / self.cfg.learning_rate
        )

    def critic_step(self, batch: Batch) -> dict[str, torch.Tensor]:
        """Fit both critics to the target, and move the target critics after them."""
        critics, size = self.critics, len(batch.actions)
        with torch.no_grad():
            next_actions, log_probs = self.actor.sample(batch.next_obs[0])
            if not self.actor.is_gaussian:
                noise, limit = self.cfg.noise.target_std * torch.randn_like(next_actions), self.cfg.noise.target_clip
                next_actions = (next_actions + noise.clamp(-limit, limit)).clamp(-1, 1)
            now, later = critics.inputs(batch.obs[1], batch.actions), critics.inputs(batch.next_obs[1], next_actions)
            if self._is_residual["critic"]:  # Both go in as one batch, so that BatchNorm treats them alike.
                now = later = torch.cat((now, later))
                critics.train()
            returns = batch.returns - batch.discounts * self.temperature["log"].exp() * log_probs
            targets = self.targets(evaluate(critics.target, later)[:, -size:], returns, batch.discounts)
        outputs = evaluate(critics.online, now)[:, :size]
        terms = {"value": critics.values(outputs.detach()).mean()}
        if len(critics.atoms):
            errors = -(targets * outputs.log_softmax(-1)).sum(-1)
            terms["outer_atoms"] = (targets[:, 0] + targets[:, -1]).mean()
        else:
            errors = (outputs.squeeze(-1) - targets).square()
        loss = (batch.weights * errors).mean(1).sum()
        self._step(loss, self.critic_optimizer, self._critic_weights)
        if self._is_residual["critic"]:
            normalize_weights(critics.online)
            critics.eval()
        with torch.no_grad():
            torch._foreach_lerp_(self._target_weights, self._critic_weights, self.cfg.tau)  # type: ignore[arg-type]
        return terms | {"critic": loss.detach() / 2}

    def targets(self, outputs: torch.Tensor, returns: torch.Tensor, discounts: torch.Tensor) -> torch.Tensor:
        """Return ``returns + discounts * Q̄`` for the lower target critic, as a number or a distribution."""
        values, atoms = self.critics.values(outputs), self.critics.atoms
        if not len(atoms):
            return returns + discounts * values.amin(0)
        probs = torch.where((values[0] <= values[1])[:, None], outputs[0], outputs[1]).softmax(-1)
        return project_onto_atoms(returns[:, None] + discounts[:, None] * atoms, probs, atoms)

    def actor_step(self, batch: Batch, num_critics: int = 2) -> dict[str, torch.Tensor]:
        """Raise the lower of the first critics' values and the entropy bonus, and adapt the temperature."""
        actor, critics, obs, size = self.actor, self.critics, batch.obs[0], len(batch.actions)
        if self._is_residual["actor"]:
            obs = torch.cat((obs, batch.next_obs[0]))
            actor.train()
        actions, log_probs = (x[:size] for x in actor.sample(obs))
        values = critics.values(evaluate(list(critics.online)[:num_critics], critics.inputs(batch.obs[1], actions)))
        temperature, entropy = self.temperature["log"].exp(), -log_probs.mean()
        loss = -temperature.detach() * entropy - values.amin(0).mean()
        self._step(loss, self.actor_optimizer, self._weights)
        if self._is_residual["actor"]:
            normalize_weights(actor)
            actor.eval()
        if not actor.is_gaussian:
            return {"actor": loss.detach()}
        self.temperature_optimizer.zero_grad()
        (temperature * (entropy.detach() - target_entropy(actor.num_actions, self.cfg.entropy.target_std))).backward()
        self.temperature_optimizer.step()
        return {"actor": loss.detach(), "entropy": entropy.detach(), "temperature": temperature.detach()}

    def _step(self, loss: torch.Tensor, optimizer: torch.optim.Optimizer, weights: list[nn.Parameter]) -> None:
        optimizer.zero_grad()
        loss.backward(inputs=weights)
        if self.cfg.max_grad_norm is not None:
            nn.utils.clip_grad_norm_(weights, self.cfg.max_grad_norm)
        optimizer.step()
