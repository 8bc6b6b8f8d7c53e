"""EPO: Evolutionary Policy Optimization (Wang, Su, Gupta and Pathak, 2025), arXiv:2503.19037.

EPO is SAPG with a genetic algorithm on the followers' latents φ. With their fitness f, a generation is due if::

    max f - min f > γ_e median f                                                   (3)   spread_triggers

The worst follower is then replaced by a child of two others, a and b::

    φ_child = w φ_a + (1 - w) φ_b + N(0, σ²)                                             crossover_shares

Its losses (eq. 2 and 4 to 9) are SAPG's, and are in ``sapg.py``.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from isaaclab_sapg.algorithms.learner import EnvStep
from isaaclab_sapg.core.distributed import summed

from .extension import Context, Extension
from .storage import Rollout


class Birth(NamedTuple):
    """One replacement."""

    iteration: int
    generation: int
    child: int
    """The policy that was replaced."""
    parent_a: int
    parent_b: int


def spread_triggers(fitness: torch.Tensor, spread: float) -> bool:
    """Return whether max f - min f > γ_e |median f| (EPO eq. 3, extended to a negative median)."""
    return bool(fitness.max() - fitness.min() > spread * fitness.quantile(0.5).abs())


def crossover_shares(kind: str, fitness_a: float, fitness_b: float, size: int, rng: torch.Generator) -> torch.Tensor:
    """Return the first parent's share of each element of the child. Shape ``[size]``. Fitness is at least 0."""
    if kind == "uniform":
        return (torch.rand(size, generator=rng) < 0.5).float()
    weighted = kind == "fitness_weighted" and fitness_a + fitness_b > 0
    return torch.full((size,), fitness_a / (fitness_a + fitness_b) if weighted else 0.5)


class Evolution(Extension):
    """Measures fitness over consecutive periods that are common to all followers, and breeds at their ends.

    A period ends once it has lasted ``interval`` iterations and every follower has ``min_episodes`` in it.
    The shared network keeps improving, so nothing older ever counts.
    """

    loads_with = "iteration"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        policy_ids, num_policies = context.policy_ids, context.cfg.num_policies
        self.cfg = context.cfg.evolution
        self._births: list[Birth] = []
        self.generation = 0
        self.lineage: list[Birth] = []
        self._policy_ids = policy_ids
        self._totals = torch.zeros(2, num_policies, dtype=torch.float64, device=policy_ids.device)
        """Each policy's sum of fitness, and number of episodes, in this period and on all ranks."""
        self._recent = torch.zeros_like(self._totals)
        """The same for this iteration and this rank."""
        self._period_length = 0
        self.is_eligible = torch.ones_like(policy_ids, dtype=torch.bool)
        """Whether each environment's running episode began after the last generation."""

    def on_step(self, step: EnvStep) -> None:
        counted = step.finished & self.is_eligible & step.fitness.isfinite()
        scores = torch.stack((torch.where(counted, step.fitness, 0.0), counted)).double()
        self._recent = self._recent.index_add(1, self._policy_ids, scores)
        self.is_eligible = self.is_eligible | step.dones

    def after_update(self, rollout: Rollout, iteration: int) -> None:
        """Breed if it is time."""
        self._births = []
        self._totals, self._recent = self._totals + summed(self._recent), torch.zeros_like(self._recent)
        self._period_length += 1
        if self._period_length < self.cfg.interval:
            return
        sums, episodes = self._totals[:, 1:].cpu()
        if episodes.min() < self.cfg.min_episodes:
            return
        self._totals, self._period_length = torch.zeros_like(self._totals), 0
        fitness = sums / episodes
        if iteration + 1 < self.cfg.warmup or not spread_triggers(fitness, self.cfg.spread):
            return
        self.generation += 1
        self._births = self._breed(fitness, iteration)
        self.lineage += self._births
        # A child's running episodes are not its own. Dropping only those would leave it with shorter and later
        # episodes than its rivals, so everyone's are dropped.
        self.is_eligible = torch.zeros_like(self.is_eligible)

    def log(self) -> dict[str, torch.Tensor | float]:
        """Return the generation, and who replaced the worst follower if that has just happened."""
        keys = ("child", "parent_a", "parent_b")
        newest = {f"Evolution/{key}": getattr(birth, key) for birth in self._births[:1] for key in keys}
        return {"Ensemble/generation": self.generation, **newest}

    def save(self) -> dict[str, Any]:
        return {
            "generation": self.generation,
            "lineage": [birth._asdict() for birth in self.lineage],
            "totals": self._totals.clone(),
            "window_length": self._period_length,
        }

    def load(self, state: dict[str, Any]) -> None:
        self.generation = state["generation"]
        self.lineage = [Birth(**birth) for birth in state["lineage"]]
        self._totals = state["totals"].to(self._totals)
        self._period_length = state["window_length"]

    def _breed(self, fitness: torch.Tensor, iteration: int) -> list[Birth]:
        """``fitness[j - 1]`` is follower j's. Tables are written in place, so the optimiser keeps training them."""
        cfg, network, rng = self.cfg, self.context.network, self.context.rng
        latents, stds = network.latent_tables(), network.std_tables()
        shuffled = torch.randperm(len(fitness), generator=rng)  # Ties are broken at random.
        ranking = shuffled[fitness[shuffled].argsort(stable=True)] + 1
        children, elites = ranking[: cfg.num_replaced].tolist(), ranking[cfg.num_replaced :]
        merit = (fitness - fitness.min().clamp(max=0)).tolist()
        births, spread = [], self.context.cfg.latent_init_std
        for child in children:
            a, b = elites[torch.randperm(len(elites), generator=rng)[:2]].tolist()
            shares = crossover_shares(cfg.crossover, merit[a - 1], merit[b - 1], latents[0].shape[1], rng)
            for table in latents:
                mutation = cfg.mutation_std * spread * torch.randn(table.shape[1], generator=rng)
                table[child] = table[b].lerp(table[a], shares.to(table)) + mutation.to(table)
            for table in stds:
                table[child] = (table[a] + table[b]) / 2
            births.append(Birth(iteration, self.generation, child, a, b))
        for table in (*latents, *stds):
            self.context.trainer.forget_rows(table, children)
        return births
