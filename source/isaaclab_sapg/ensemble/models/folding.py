"""Single policies as plain rsl_rl models, for inference and export."""

from __future__ import annotations

import copy
from typing import Any
from weakref import WeakKeyDictionary

import torch
from rsl_rl.modules import RNN, HiddenState
from tensordict import TensorDict

from .conditioning import LatentModel


class _InferenceMemory(RNN):
    """rsl_rl clears the state in place, which fails outside the inference mode that made it."""

    def reset(self, dones: torch.Tensor | None = None, hidden_state: HiddenState = None) -> None:
        state: Any = self.hidden_state
        if dones is None or hidden_state is not None or state is None:
            super().reset(dones, hidden_state)
            return
        parts = state if isinstance(state, tuple) else (state,)
        cleared = tuple(part.masked_fill(dones.to(part.device).bool().view(-1, 1), 0.0) for part in parts)
        self.hidden_state: Any = cleared if isinstance(state, tuple) else cleared[0]


class Policies:
    """Hands out policies of the actor's own class, and keeps those that are still in use up to date."""

    def __init__(self, actor: LatentModel, obs: TensorDict, device: str) -> None:
        self._actor, self._device = actor, device
        self._example = obs[:1].clone().to(device)
        self._in_use: WeakKeyDictionary[Any, int] = WeakKeyDictionary()

    def get(self, policy_id: int) -> Any:
        """Return a policy with a recurrent state of its own. It shares nothing with the actor, and does not learn."""
        with torch.inference_mode(False):
            policy = copy.deepcopy(self._actor.template).requires_grad_(False).eval().to(self._device)
        for module in policy.modules():
            if type(module) is RNN:
                module.__class__ = _InferenceMemory
        self._in_use[policy] = policy_id
        policy.load_state_dict(self._actor.fold(policy_id))
        # rsl_rl's runner asks for output_std, which a model only knows after it has drawn a sample.
        gpus = [self._device] if torch.device(self._device).type == "cuda" else []
        with torch.random.fork_rng(gpus):
            policy(self._example, stochastic_output=True)
        policy.reset()
        return policy

    @torch.inference_mode()  # A policy that was moved in that mode can only be written in it.
    def refresh(self) -> None:
        """Give the policies in use the actor's present weights."""
        for policy, policy_id in list(self._in_use.items()):
            policy.load_state_dict(self._actor.fold(policy_id))
