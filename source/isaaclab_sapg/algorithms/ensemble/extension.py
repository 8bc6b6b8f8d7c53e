"""The base class of additions to an ensemble. CPO, EPO, scouting, imitation, RND and symmetry all use its hooks."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from rsl_rl.env import VecEnv
from tensordict import TensorDict
from torch import nn

from isaaclab_sapg.algorithms.learner import EnvStep

from .cfg import EnsembleCfg
from .models.actor_critic import ActorCritic, Output
from .sapg import Loss, with_off_policy_rows
from .storage import Minibatch, Rollout, Rows
from .trainer import Trainer


class Context(NamedTuple):
    """The parts of the learner that an extension is built into."""

    cfg: EnsembleCfg
    env: VecEnv
    obs: TensorDict
    """``[N]``: an observation, for its shapes."""
    obs_groups: dict[str, list[str]]
    policy_ids: torch.Tensor
    """``[N]``: which policy drives each environment. 0 is the leader."""
    network: ActorCritic
    trainer: Trainer
    rng: torch.Generator
    """On the host. Checkpoints keep it, and all ranks draw the same from it."""
    device: str


class Extension(nn.Module):
    """Override the hooks that you need. They are listed in the order in which an iteration calls them.

    Parameters and buffers go to the learner's device, start equal on all ranks, and are saved in checkpoints.
    """

    optimizer: torch.optim.Optimizer | None = None
    """If set, it is stepped after every minibatch on the gradients of the whole loss, and is saved."""
    loads_with = "critic"
    """The key of ``load_cfg`` that also restores this extension, unless its own name is a key there."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context

    def on_step(self, step: EnvStep) -> None:
        """See one step of the environments."""

    def on_rewards(self, rollout: Rollout) -> None:
        """Change ``rollout.rewards``, or ``rollout.own_rewards``, before any target is computed."""

    def on_rows(self, rollout: Rollout, rows: Rows) -> Rows:
        """Return the rows to train on, with more windows or other targets. Advantages are standardised afterwards."""
        return rows

    def on_loss(self, batch: Minibatch, output: Output, loss: Loss) -> None:
        """Add terms to ``loss``, each a mean over rows. This is the only hook that runs with gradients."""

    def after_update(self, rollout: Rollout, iteration: int) -> None:
        """Act once all epochs are over."""

    def log(self) -> dict[str, torch.Tensor | float]:
        """Return this iteration's scalars by their tags. Tensors are averaged over the ranks."""
        return {}

    def save(self) -> dict[str, Any]:
        """Return what a checkpoint is to keep, as tensors and plain values."""
        return self.state_dict()

    def load(self, state: dict[str, Any]) -> None:
        self.load_state_dict(state)

    def borrow(
        self, rollout: Rollout, rows: Rows, kind: str, envs: torch.Tensor, policy_ids: torch.Tensor, share: float = 1.0
    ) -> Rows:
        """Return ``rows`` with a new kind: the windows of ``envs`` train ``policy_ids``, with one-step targets.

        Both are ``[W]``, on the host. ``share`` says what part of all such windows these are.
        """
        pairs = torch.stack((envs, policy_ids), dim=1)
        return with_off_policy_rows(rows, kind, rollout, self.context.network, pairs, self.context.cfg, share)
