"""The epochs of gradient steps, with a learning rate that lives on the device."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import torch
from rsl_rl import utils
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from isaaclab_sapg.distributed import averaged, world_size
from isaaclab_sapg.ensemble.config.settings import AlgorithmCfg
from isaaclab_sapg.ensemble.models.actor_critic import ActorCritic, Output, Params
from isaaclab_sapg.ensemble.storage.rows import OWN

from .compilation import compiled
from .losses import entropy_ladder
from .minibatches import Minibatch, Piece
from .objective import Loss, ppo_loss

MAX_RATE = 1e-2
MIN_RATES = {"adaptive": 1e-5, "adaptive_epoch": 1e-6}


def adapted_rate(rate: torch.Tensor, kl: torch.Tensor, desired_kl: float, floor: float) -> torch.Tensor:
    """Return the rate divided by 1.5 if ``kl`` is over twice the target, or times 1.5 if it is under half."""
    raised = torch.where((kl < desired_kl / 2) & (kl > 0), (rate * 1.5).clamp(max=MAX_RATE), rate)
    return torch.where(kl > desired_kl * 2, (rate / 1.5).clamp(min=floor), raised)


def average_gradients(parameters: Iterable[torch.nn.Parameter], cfg: AlgorithmCfg) -> None:
    """Replace the gradients by their mean over all ranks."""
    if world_size() == 1:
        return
    if hasattr(utils, "reduce_gradients_in_buckets"):
        utils.reduce_gradients_in_buckets(parameters, world_size(), cfg.grad_reduce_bucket_mb)
    else:  # rsl_rl 5.4 has no buckets.
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        vector_to_parameters(averaged(parameters_to_vector(gradients)), gradients)


class Trainer:
    """Owns the optimiser, and fits the network to minibatches without reading anything back from the device.

    Between two updates the learning rate is a number in the optimiser's ``param_groups``, where a script or a
    scheduler may change it. From :meth:`fit` to :meth:`release_rate`, an adaptive rate is a tensor on the device.
    """

    def __init__(self, network: ActorCritic, cfg: AlgorithmCfg, device: str, compile_mode: str | None) -> None:
        self.network = network
        self.cfg = cfg
        self.is_compiled = compile_mode is not None
        self.loss_hooks: list[Callable[[Minibatch, Output, Loss], None]] = []
        self._evaluate = compiled(self._loss_and_kl, compile_mode)
        self._rate = torch.zeros((), device=device)
        self._device_type = torch.device(device).type
        # Only these forms of the optimisers take the rate as a tensor without reading it back.
        options = {"capturable": self._device_type == "cuda"} if cfg.optimizer == "rmsprop" else {"fused": True}
        self.optimizer = utils.resolve_optimizer(cfg.optimizer)(network.parameters(), lr=cfg.learning_rate, **options)
        self.other_optimizers: list[torch.optim.Optimizer] = []
        """They are stepped after every minibatch too, on the gradients of the whole loss."""
        self.entropy_coefs = torch.zeros(cfg.num_policies, device=device)
        self._clip_groups = network.clip_groups()
        self.read_cfg()

    def read_cfg(self) -> None:
        """Derive what depends on the settings. Call it again after changing them."""
        cfg = self.cfg
        self._target_kl = None if cfg.schedule == "fixed" else cfg.desired_kl
        self.entropy_coefs.copy_(entropy_ladder(cfg.num_policies, cfg.entropy_coef, cfg.entropy_scale))

    @property
    def learning_rate(self) -> float:
        return float(self.optimizer.param_groups[0]["lr"])

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = rate

    def release_rate(self) -> None:
        """Read the adapted rate back from the device."""
        if self.optimizer.param_groups[0]["lr"] is self._rate:
            self.learning_rate = self._rate.item()

    def loss(self, batch: Minibatch) -> tuple[Loss, Output]:
        """Return the minibatch's loss, with all that the extensions add, and the network's output."""
        # The weights change between calls and some calls have no gradient, so casts must not be cached.
        device_type = "cuda" if self._device_type == "cuda" else "cpu"
        with torch.autocast(device_type, torch.bfloat16, enabled=self.cfg.use_mixed_precision, cache_enabled=False):
            output = self.network(batch.actor_feed, batch.critic_feed, batch.actions)
            loss = ppo_loss(batch, output, self.entropy_coefs, self.cfg)
            for hook in self.loss_hooks:
                hook(batch, output, loss)
        return loss, output

    def fit(self, steps: list[list[Piece]]) -> dict[str, torch.Tensor]:
        """Run all epochs. Return the mean of each loss term, and of the KL divergence that steers the rate."""
        per_epoch = self.cfg.schedule == "adaptive_epoch"
        references = [[piece.behaviour for piece in pieces] for pieces in steps]
        optimizers, history = [self.optimizer, *self.other_optimizers], []
        parameters = self._prepare(optimizers)
        for _ in range(self.cfg.num_learning_epochs):
            for pieces, their_references in zip(steps, references, strict=True):
                for optimizer in optimizers:
                    optimizer.zero_grad(set_to_none=not self.is_compiled)
                history.append(self._accumulate(pieces, their_references))
                average_gradients(parameters, self.cfg)
                if not per_epoch:
                    self._adapt(history[-1]["kl"])
                for group in self._clip_groups:
                    torch.nn.utils.clip_grad_norm_(group, self.cfg.max_grad_norm)
                for optimizer in optimizers:
                    optimizer.step()
            if per_epoch:
                self._adapt(torch.stack([terms["kl"] for terms in history[-len(steps) :]]).mean())
        return {name: averaged(torch.stack([terms[name] for terms in history]).mean()) for name in history[0]}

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
            self.learning_rate = float(state["param_groups"][0]["lr"])

    def _prepare(self, optimizers: list[torch.optim.Optimizer]) -> list[torch.nn.Parameter]:
        """Set up the rate and the gradients for the optimisers as they are now. Return all trained parameters."""
        if self._target_kl is not None:  # As in rsl_rl, the adaptive schedule gives every group the same rate.
            self._rate.fill_(self.optimizer.param_groups[0]["lr"])
            for group in self.optimizer.param_groups:
                group["lr"] = self._rate
        stepped = [parameter for each in optimizers for group in each.param_groups for parameter in group["params"]]
        parameters = list(dict.fromkeys((*self.network.parameters(), *stepped)))
        if self.is_compiled:  # Autograd would otherwise adopt a CUDA graph's output, which the next replay overwrites.
            for parameter in parameters:
                if not parameter.requires_grad:
                    parameter.grad = None
                elif parameter.grad is None:
                    parameter.grad = torch.zeros_like(parameter)
        return parameters

    def _adapt(self, kl: torch.Tensor) -> None:
        if self._target_kl is not None:
            floor = MIN_RATES[self.cfg.schedule]
            self._rate.copy_(adapted_rate(self._rate, averaged(kl), self._target_kl, floor))

    def _accumulate(self, pieces: list[Piece], references: list[Params]) -> dict[str, torch.Tensor]:
        """Add the minibatch's gradient to the parameters', and return its terms. Updates ``references``."""
        num_own, num_ppo = sum(piece.num_own for piece in pieces), sum(piece.num_ppo for piece in pieces)
        totals: dict[str, torch.Tensor] = {}
        for index, piece in enumerate(pieces):
            loss, terms, references[index] = self._evaluate(piece.gather(), references[index])
            # Each term is a mean, so the pieces' shares add up to the whole minibatch's.
            (loss * (piece.num_ppo / num_ppo)).backward()
            for name, term in terms.items():
                share = piece.num_own / num_own if name == "kl" else piece.num_ppo / num_ppo
                totals[name] = totals.get(name, 0.0) + share * term
        return totals

    def _loss_and_kl(self, batch: Minibatch, reference: Params) -> tuple[torch.Tensor, dict[str, torch.Tensor], Params]:
        """Return the loss, its terms with the KL divergence from ``reference``, and the next epoch's reference.

        That divergence is over own rows only: the gap between leader and follower does not shrink with the rate.
        """
        loss, output = self.loss(batch)
        terms = {name: term.detach() for name, term in loss.terms.items()}
        present = tuple(param.detach()[: batch.sizes[OWN]] for param in output.params)
        if self.cfg.schedule == "adaptive_epoch":  # The papers' code has the two the other way round from rsl_rl.
            terms["kl"] = self.network.kl(present, reference).mean()
            reference = tuple(param.contiguous() for param in present)  # The layout that the first epoch's had.
        else:
            terms["kl"] = self.network.kl(reference, present).mean()
        return loss.total(), terms, reference
