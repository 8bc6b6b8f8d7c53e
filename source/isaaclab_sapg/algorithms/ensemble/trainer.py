"""Shuffles the rows into minibatches, and runs the epochs of gradient steps without waiting for the device."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from rsl_rl import utils
from tensordict import TensorDict
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch.utils._pytree import tree_map_only

from isaaclab_sapg.core.distributed import averaged, world_size

from .cfg import EnsembleCfg
from .models.actor_critic import ActorCritic, Output, Params
from .models.conditioning import ModelInput
from .models.recurrence import take
from .sapg import Loss, entropy_ladder, sapg_loss, standardize_advantages
from .storage import ACTOR, CRITIC, OWN, RELABELLED, Minibatch, Rollout, Rows, Targets, count_micro_batches

Indices = dict[str, torch.Tensor]
"""By kind: windows, on the host, if the network is recurrent, and otherwise positions in the flattened rows."""


class MicroBatch:
    """As much of a minibatch as passes through the network at once.

    Observations are gathered anew for each pass, so that the rollout's are never held twice.
    """

    def __init__(self, rollout: Rollout, rows: Rows, picks: Indices, relabelled_weight: float, loop: bool) -> None:
        sizes, every = _sizes(rollout, picks), torch.cat(list(picks.values()))
        in_rows, self._positions, windows = _locate(rollout, rows, every)
        self.num_own, self.num_ppo = sizes[OWN], sizes[OWN] + sizes[RELABELLED]
        self.behaviour: Params = tuple(take(param, self._positions[: self.num_own]) for param in rollout.params)
        """The distributions that the own rows' actions were drawn from."""

        policy_ids, pending = rows.policy_ids.to(rollout.device)[windows], TensorDict()
        actor_feed, critic_feed = ModelInput(pending, policy_ids), ModelInput(pending, policy_ids[: self.num_ppo])
        if rollout.is_recurrent:
            envs = rows.envs[every]
            actor_feed = ModelInput(*actor_feed[:2], *rollout.memory(ACTOR, envs, loop=loop))
            if rollout.has_separate_critic:
                ppo_envs = envs[: self.num_ppo // rollout.num_steps]
                critic_feed = ModelInput(*critic_feed[:2], *rollout.memory(CRITIC, ppo_envs, loop=loop))
        self._rollout = rollout
        self._batch = Minibatch(
            actor_feed,
            critic_feed,
            actions=take(rollout.actions, self._positions),
            behaviour_log_probs=take(rollout.log_probs, self._positions),
            targets=Targets(*(take(field, in_rows) for field in rows.targets)),
            weights=torch.where(
                torch.arange(self.num_ppo, device=rollout.device) < self.num_own, 1.0, relabelled_weight
            ),
            sizes=sizes,
            multiplicities=rows.multiplicities,
        )

    def gather(self) -> Minibatch:
        batch, obs = self._batch, self._rollout.observations_at(self._positions)
        for_critic = obs if self.num_ppo == len(self._positions) else obs[: self.num_ppo]
        return batch._replace(
            actor_feed=batch.actor_feed._replace(obs=obs), critic_feed=batch.critic_feed._replace(obs=for_critic)
        )


def make_minibatches(
    rollout: Rollout, rows: Rows, cfg: EnsembleCfg, rng: torch.Generator, loop: bool
) -> list[list[MicroBatch]]:
    """Shuffle once. Return each minibatch as its micro-batches, for every epoch to reuse. No row is dropped."""
    counts = list(rows.counts.values())
    if rollout.is_recurrent:
        parts = torch.arange(len(rows.envs)).split(counts)
        orders = [part[torch.randperm(len(part), generator=rng)] for part in parts]
    else:
        positions = torch.arange(rows.targets.values.numel(), device=rollout.device).view(rollout.num_steps, -1)
        parts = positions.split(counts, dim=1)
        orders = [part.flatten()[torch.randperm(part.numel(), device=rollout.device)] for part in parts]
    shuffled = dict(zip(rows.counts, orders, strict=True))
    return [_make_minibatch(rollout, rows, picks, cfg, loop) for picks in _split(shuffled, cfg.num_mini_batches)]


def _split(picks: Indices, count: int) -> Iterator[Indices]:
    """Split each kind's picks into ``count`` shares."""
    for shares in zip(*(chosen.tensor_split(count) for chosen in picks.values()), strict=True):
        yield dict(zip(picks, shares, strict=True))


def _sizes(rollout: Rollout, picks: Indices) -> dict[str, int]:
    return {kind: len(chosen) * (rollout.num_steps if rollout.is_recurrent else 1) for kind, chosen in picks.items()}


def _make_minibatch(rollout: Rollout, rows: Rows, picks: Indices, cfg: EnsembleCfg, loop: bool) -> list[MicroBatch]:
    sizes = _sizes(rollout, picks)
    if cfg.normalize_advantage_per_mini_batch:  # Before the split, so that the parts add up to the same update.
        positions = _locate(rollout, rows, torch.cat(list(picks.values())))[0]
        advantages = standardize_advantages(take(rows.targets.advantages, positions), sizes, rows.multiplicities)
        every = rows.targets.advantages
        rows = rows.with_advantages(every.flatten().index_copy(0, positions, advantages).view_as(every))
    count = min(count_micro_batches(sum(sizes.values()), cfg.micro_batch_size), len(picks[OWN]))
    return [MicroBatch(rollout, rows, share, cfg.aggregation.weight, loop) for share in _split(picks, count)]


def _locate(rollout: Rollout, rows: Rows, picks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Return the picked rows' positions among all rows and in the storage, and their windows. All are ``[R]``."""
    device, width = rollout.device, len(rows.envs)
    if rollout.is_recurrent:
        steps = torch.arange(rollout.num_steps, device=device).repeat(len(picks))
        windows = picks.repeat_interleave(rollout.num_steps).to(device)
    else:
        steps, windows = picks // width, picks % width
    return steps * width + windows, steps * rollout.num_envs + rows.envs.to(device)[windows], windows


_MAX_GRAPHS = 256
"""Rows that do not divide evenly give a few shapes of batch, and all learners in a process count together."""


def compiled(function: Callable[..., Any], mode: str | None) -> Callable[..., Any]:
    """Return ``function``, compiled unless ``mode`` is None.

    rsl_rl's models give one graph. A user's model or extension that cannot be traced splits it, and still runs.
    """
    if mode is None:
        return function
    graph = torch.compile(function, mode=mode, dynamic=False)

    def call(*arguments: Any) -> Any:
        torch.compiler.cudagraph_mark_step_begin()
        has_grad = torch.is_grad_enabled()
        with (
            # A CUDA graph that is recorded in inference mode leaves inference tensors in the generator's state. The
            # update's graph is recorded outside that mode, and cannot write to them (PyTorch issue 135892).
            torch.inference_mode(False),
            torch.set_grad_enabled(has_grad),
            # allow_rnn lets the step loop read an LSTM's weights. The module itself is never called.
            torch._dynamo.config.patch(recompile_limit=_MAX_GRAPHS, allow_rnn=True),
        ):
            results = graph(*arguments)
        return tree_map_only(torch.Tensor, torch.clone, results)  # A CUDA graph's next replay overwrites its results.

    return call


MAX_RATE = 1e-2
MIN_RATES = {"adaptive": 1e-5, "adaptive_epoch": 1e-6}


def adapted_rate(rate: torch.Tensor, kl: torch.Tensor, desired_kl: float, floor: float) -> torch.Tensor:
    """Return the rate divided by 1.5 if ``kl`` is over twice the target, or times 1.5 if it is under half."""
    raised = torch.where((kl < desired_kl / 2) & (kl > 0), (rate * 1.5).clamp(max=MAX_RATE), rate)
    return torch.where(kl > desired_kl * 2, (rate / 1.5).clamp(min=floor), raised)


def average_gradients(parameters: Iterable[torch.nn.Parameter], cfg: EnsembleCfg) -> None:
    """Replace the gradients by their mean over all ranks."""
    if world_size() == 1:
        return
    if hasattr(utils, "reduce_gradients_in_buckets"):
        utils.reduce_gradients_in_buckets(parameters, world_size(), cfg.grad_reduce_bucket_mb)
    else:  # rsl_rl 5.4 has no buckets.
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        vector_to_parameters(averaged(parameters_to_vector(gradients)), gradients)


def pool_gradients(tables: Iterable[torch.nn.Parameter]) -> None:
    """Add the sum of all policies' gradients to each one's, in tables ``[M, ...]``.

    A policy has only 1/M of the data, so its own gradient is noisier than PPO's. Pooling is like learning one shared
    row and an offset for each policy. All gradients are zero after it only if they were before.
    """
    for table in tables:
        if (gradient := table.grad) is not None:
            gradient.add_(gradient.sum(0)).div_(len(table) + 1)


class Trainer:
    """Owns the optimiser, and fits the network to minibatches without reading anything back from the device.

    Between two updates the learning rate is a number in the optimiser's ``param_groups``, where a script or a
    scheduler may change it. From :meth:`fit` to :meth:`release_rate`, an adaptive rate is a tensor on the device.
    """

    def __init__(self, network: ActorCritic, cfg: EnsembleCfg, device: str, compile_mode: str | None) -> None:
        self.network = network
        self.cfg = cfg
        self.is_compiled = compile_mode is not None
        self._evaluate = compiled(self._loss_and_kl, compile_mode)
        self._rate = torch.zeros((), device=device)
        self._device_type = torch.device(device).type
        # Only these forms of the optimisers take the rate as a tensor without reading it back.
        options = {"capturable": self._device_type == "cuda"} if cfg.optimizer == "rmsprop" else {"fused": True}
        self.optimizer = utils.resolve_optimizer(cfg.optimizer)(network.parameters(), lr=cfg.learning_rate, **options)
        self.extensions: list[Any] = []
        """Each may add terms to the loss, and have an optimiser that is stepped on the gradients of the whole loss."""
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
            loss = sapg_loss(batch, output, self.entropy_coefs, self.cfg)
            for extension in self.extensions:
                extension.on_loss(batch, output, loss)
        return loss, output

    def fit(self, steps: list[list[MicroBatch]]) -> dict[str, torch.Tensor]:
        """Run all epochs. Return the mean of each loss term, and of the KL divergence that steers the rate."""
        per_epoch = self.cfg.schedule == "adaptive_epoch"
        references = [[part.behaviour for part in micro_batches] for micro_batches in steps]
        optimizers = [each.optimizer for each in (self, *self.extensions) if each.optimizer is not None]
        history = []
        parameters = self._prepare(optimizers)
        for _ in range(self.cfg.num_learning_epochs):
            for micro_batches, their_references in zip(steps, references, strict=True):
                for optimizer in optimizers:
                    optimizer.zero_grad(set_to_none=not self.is_compiled)
                history.append(self._accumulate(micro_batches, their_references))
                average_gradients(parameters, self.cfg)
                if self.cfg.pool_std_gradients and self.cfg.num_policies > 1:
                    pool_gradients(self.network.std_tables())
                if not per_epoch:
                    self._adapt(history[-1]["kl"])
                norms = [torch.nn.utils.clip_grad_norm_(group, self.cfg.max_grad_norm) for group in self._clip_groups]
                history[-1]["gradient_norm"] = torch.stack([norm.to(self._rate) for norm in norms]).norm()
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

    def _accumulate(self, micro_batches: list[MicroBatch], references: list[Params]) -> dict[str, torch.Tensor]:
        """Add the minibatch's gradient to the parameters', and return its terms. Updates ``references``."""
        num_own, num_ppo = sum(part.num_own for part in micro_batches), sum(part.num_ppo for part in micro_batches)
        totals: dict[str, torch.Tensor] = {}
        for index, part in enumerate(micro_batches):
            loss, terms, references[index] = self._evaluate(part.gather(), references[index])
            # Each term is a mean, so the micro-batches' shares add up to the whole minibatch's.
            (loss * (part.num_ppo / num_ppo)).backward()
            for name, term in terms.items():
                share = part.num_own / num_own if name in ("kl", "clip_fraction") else part.num_ppo / num_ppo
                totals[name] = totals.get(name, 0.0) + share * term
        return totals

    def _loss_and_kl(self, batch: Minibatch, reference: Params) -> tuple[torch.Tensor, dict[str, torch.Tensor], Params]:
        """Return the loss, its terms with the KL divergence from ``reference``, and the next epoch's reference.

        That divergence is over own rows only: the gap between leader and follower does not shrink with the rate.
        """
        loss, output = self.loss(batch)
        terms = {name: term.detach() for name, term in loss.terms.items()}
        own = slice(batch.sizes[OWN])
        ratios = (output.log_probs.detach()[own] - batch.behaviour_log_probs[own]).exp()
        terms["clip_fraction"] = ((ratios - 1).abs() > self.cfg.clip_param).float().mean()
        present = tuple(param.detach()[: batch.sizes[OWN]] for param in output.params)
        if self.cfg.schedule == "adaptive_epoch":  # The papers' code has the two the other way round from rsl_rl.
            terms["kl"] = self.network.kl(present, reference).mean()
            reference = tuple(param.contiguous() for param in present)  # The layout that the first epoch's had.
        else:
            terms["kl"] = self.network.kl(reference, present).mean()
        return loss.total(), terms, reference
