"""The epochs of gradient steps, with a learning rate that lives on the device."""

from __future__ import annotations

from typing import Any

import torch
from rsl_rl.utils import resolve_optimizer
from rsl_rl.utils.utils import reduce_gradients_in_buckets

from isaaclab_sapg import distributed
from isaaclab_sapg.ensemble.config.settings import AlgorithmCfg
from isaaclab_sapg.ensemble.models.actor_critic import ActorCritic, Output
from isaaclab_sapg.ensemble.storage.transitions import LEADER

from . import losses
from .compilation import compiled
from .minibatches import Minibatch, Step
from .objective import minibatch_loss

Gaussian = tuple[torch.Tensor, torch.Tensor]

MAX_RATE = 1e-2
MIN_RATES = {"adaptive": 1e-5, "adaptive_epoch": 1e-6}


def adapted_rate(rate: torch.Tensor, kl: torch.Tensor, desired_kl: float, floor: float) -> torch.Tensor:
    """Return the rate divided by 1.5 if ``kl`` is over twice the target, or times 1.5 if it is under half."""
    raised = torch.where((kl < desired_kl / 2) & (kl > 0), (rate * 1.5).clamp(max=MAX_RATE), rate)
    return torch.where(kl > desired_kl * 2, (rate / 1.5).clamp(min=floor), raised)


def average_gradients(module: torch.nn.Module, cfg: AlgorithmCfg) -> None:
    """Replace the module's gradients by their mean over all ranks."""
    if distributed.world_size() > 1:
        reduce_gradients_in_buckets(module.parameters(), distributed.world_size(), cfg.grad_reduce_bucket_mb)


class Trainer:
    """Owns the optimiser, and fits the network to minibatches without reading anything back from the device."""

    def __init__(self, network: ActorCritic, cfg: AlgorithmCfg, device: str, compile_mode: str | None) -> None:
        self.network = network
        self.cfg = cfg
        self.is_compiled = compile_mode is not None
        self._evaluate = compiled(self._loss_and_kl, compile_mode)
        if self.is_compiled:  # Autograd would otherwise adopt a CUDA graph's output, which the next replay overwrites.
            for parameter in network.parameters():
                parameter.grad = torch.zeros_like(parameter) if parameter.requires_grad else None
        self.rate = torch.tensor(cfg.learning_rate, device=device)
        self._target_kl = None if cfg.schedule == "fixed" else cfg.desired_kl
        self._device_type = torch.device(device).type
        options = {"capturable": self._device_type == "cuda"} if cfg.optimizer == "rmsprop" else {"fused": True}
        self.optimizer = resolve_optimizer(cfg.optimizer)(network.parameters(), lr=cfg.learning_rate, **options)
        self.optimizer.param_groups[0]["lr"] = self.rate
        self.entropy_coefs = losses.entropy_ladder(cfg.num_policies, cfg.entropy_coef, cfg.entropy_scale).to(device)
        self._clip_groups = network.clip_groups()

    def loss(self, batch: Minibatch) -> tuple[torch.Tensor, dict[str, torch.Tensor], Output]:
        """Return the minibatch's loss, its terms and the network's output."""
        leader_log_probs = None
        if self.cfg.coupling.reverse_temperature:
            as_leader = batch.actor_feed._replace(policy_ids=torch.full_like(batch.actor_feed.policy_ids, LEADER))
            with torch.no_grad(), self._autocast():
                leader = self.network.policy(as_leader)
            leader_log_probs = losses.log_prob(batch.actions, *leader)
        with self._autocast():
            output = self.network(batch.actor_feed, batch.critic_feed)
        return *minibatch_loss(output, batch, self.entropy_coefs, leader_log_probs, self.cfg), output

    def fit(self, steps: list[Step]) -> dict[str, torch.Tensor]:
        """Run all epochs. Return the mean of each loss term, and of the KL divergence that steers the rate."""
        per_epoch = self.cfg.schedule == "adaptive_epoch"
        references = [[piece.behaviour for piece in step.pieces] for step in steps]
        history = []
        for _ in range(self.cfg.num_learning_epochs):
            for step, its_references in zip(steps, references, strict=True):
                history.append(self._accumulate(step, its_references))
                average_gradients(self.network, self.cfg)
                if not per_epoch:
                    self._adapt(history[-1]["kl"])
                for group in self._clip_groups:
                    torch.nn.utils.clip_grad_norm_(group, self.cfg.max_grad_norm)
                self.optimizer.step()
            if per_epoch:
                self._adapt(torch.stack([terms["kl"] for terms in history[-len(steps) :]]).mean())
        return {
            name: distributed.averaged(torch.stack([terms[name] for terms in history]).mean()) for name in history[0]
        }

    def forget_rows(self, table: torch.nn.Parameter, rows: list[int]) -> None:
        """Clear the optimiser's moments for these rows of a per-policy table."""
        for moment in self.optimizer.state.get(table, {}).values():
            if isinstance(moment, torch.Tensor) and moment.shape == table.shape:
                moment[rows] = 0

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the optimiser's moments and the adapted rate. Its other options stay those of this device."""
        groups = self.optimizer.state_dict()["param_groups"]
        self.optimizer.load_state_dict({"state": state["state"], "param_groups": groups})
        if self._target_kl is not None:
            self.rate.fill_(float(state["param_groups"][0]["lr"]))
        self.optimizer.param_groups[0]["lr"] = self.rate

    def _autocast(self) -> torch.autocast:
        # The weights change between calls and some calls have no gradient, so casts must not be cached.
        device_type = "cuda" if self._device_type == "cuda" else "cpu"
        return torch.autocast(device_type, torch.bfloat16, enabled=self.cfg.use_mixed_precision, cache_enabled=False)

    def _adapt(self, kl: torch.Tensor) -> None:
        if self._target_kl is not None:
            floor = MIN_RATES[self.cfg.schedule]
            self.rate.copy_(adapted_rate(self.rate, distributed.averaged(kl), self._target_kl, floor))

    def _accumulate(self, step: Step, references: list[Gaussian]) -> dict[str, torch.Tensor]:
        """Leave the minibatch's gradient in the parameters, and return its terms. Updates ``references``."""
        self.optimizer.zero_grad(set_to_none=not self.is_compiled)
        totals: dict[str, torch.Tensor] = {}
        for index, piece in enumerate(step.pieces):
            loss, terms, references[index] = self._evaluate(piece, references[index])
            (loss * (piece.num_ppo / step.num_ppo)).backward()
            for name, term in terms.items():
                share = piece.num_own / step.num_own if name == "kl" else piece.num_ppo / step.num_ppo
                totals[name] = totals.get(name, 0.0) + share * term
        return totals

    def _loss_and_kl(
        self, batch: Minibatch, reference: Gaussian
    ) -> tuple[torch.Tensor, dict[str, torch.Tensor], Gaussian]:
        """Return the loss, its terms with the KL divergence from ``reference``, and the next epoch's reference.

        That divergence is over own rows only: the gap between leader and follower does not shrink with the rate.
        """
        loss, terms, output = self.loss(batch)
        present = output.mean.detach()[..., : batch.num_own, :], output.std.detach()[..., : batch.num_own, :]
        if self.cfg.schedule == "adaptive_epoch":
            terms["kl"] = losses.gaussian_kl(*present, *reference).mean()
            reference = present[0].contiguous(), present[1].contiguous()  # The layout that the first epoch's had.
        else:
            terms["kl"] = losses.gaussian_kl(*reference, *present).mean()
        return loss, {name: term.detach() for name, term in terms.items()}, reference
