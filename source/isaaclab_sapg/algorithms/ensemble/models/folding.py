"""Single policies as plain rsl_rl models, for inference and export."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple
from weakref import ref

import torch
from rsl_rl.modules import RNN, HiddenState
from tensordict import TensorDict

from isaaclab_sapg.core.validation import InputError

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


class _Copy(NamedTuple):
    """A policy that was handed out. Its parameters outlive it until they have been checked."""

    policy: ref[Any]
    policy_id: int
    parameters: list[torch.nn.Parameter]
    written: list[torch.Tensor]
    """The values that the parameters were last given here."""

    def is_unchanged(self) -> bool:
        pairs = zip(self.parameters, self.written, strict=True)
        return bool(torch.stack([now.isclose(then.to(now), 0, 0, equal_nan=True).all() for now, then in pairs]).all())


class PolicyCopies:
    """Hands out policies of the actor's own class, and keeps those that are still in use up to date."""

    def __init__(self, actor: LatentModel, obs: TensorDict, device: str) -> None:
        self._actor, self._device = actor, device
        self._example = obs[:1].clone().to(device)
        self._copies: list[_Copy] = []

    def get(self, policy_id: int) -> Any:
        """Return a policy with a recurrent state of its own. It shares nothing with the actor, and does not learn."""
        self.check_unchanged()
        with torch.inference_mode(False):
            policy = copy.deepcopy(self._actor.template).requires_grad_(False).eval().to(self._device)
        for module in policy.modules():
            if type(module) is RNN:
                module.__class__ = _InferenceMemory
        self._copies.append(self._write(policy, policy_id))
        # rsl_rl's runner asks for output_std, which a model only knows after it has drawn a sample.
        gpus = [self._device] if torch.device(self._device).type == "cuda" else []
        with torch.random.fork_rng(gpus):
            policy(self._example, stochastic_output=True)
        policy.reset()
        return policy

    @torch.inference_mode()  # A policy that was moved in that mode can only be written in it.
    def refresh(self) -> None:
        """Give the policies in use the actor's present weights."""
        in_use = [(each.policy(), each.policy_id) for each in self._copies]
        self._copies = [self._write(policy, policy_id) for policy, policy_id in in_use if policy is not None]

    def check_unchanged(self) -> None:
        """Raise :class:`InputError` if a script has written to a policy's weights, as it can to train on in rsl_rl."""
        is_unchanged = all(each.is_unchanged() for each in self._copies)
        self._copies = [each for each in self._copies if each.policy() is not None]
        if not is_unchanged:
            self.refresh()
            raise InputError(
                "The weights of a policy from get_policy() or get_inference_policy() were changed. It is a copy, so the"
                " ensemble does not get them. Change alg.actor.model, call load(), or work on copy.deepcopy(policy)."
            )

    def _write(self, policy: Any, policy_id: int) -> _Copy:
        policy.load_state_dict(self._actor.fold(policy_id))
        parameters = list(policy.parameters())
        return _Copy(ref(policy), policy_id, parameters, [parameter.detach().clone() for parameter in parameters])
