"""One policy of the ensemble, for inference and export."""

from __future__ import annotations

import copy
from dataclasses import asdict

import torch
from rsl_rl.models import MLPModel, RNNModel
from tensordict import TensorDict
from torch import nn

from .conditioning import LatentModel


class Policy(nn.Module):
    """A view of the shared actor as one policy, with the inference interface of rsl_rl's models.

    It follows the actor's weights as they train, and has a recurrent state of its own.
    """

    def __init__(self, actor: LatentModel, policy_id: int) -> None:
        super().__init__()
        self.actor = actor
        self.policy_id = policy_id
        self.is_recurrent = actor.cfg.is_recurrent
        self._state: torch.Tensor | None = None

    @property
    @torch.no_grad()
    def output_std(self) -> torch.Tensor:
        """The action standard deviation ``[1, A]``. One that depends on the state is given at a zero input."""
        inputs = self.actor.mlp[0].weight.new_zeros(1, self.actor.obs_dim)
        policy_ids = torch.full((1,), self.policy_id, device=inputs.device)
        return self.actor.gaussian(self.actor.step(inputs, policy_ids, self.actor.initial_state(1))[0], policy_ids)[1]

    def forward(self, obs: TensorDict, stochastic_output: bool = False) -> torch.Tensor:
        """Return the mean action, or a sample, for every environment, and advance the recurrent state."""
        inputs = self.actor.inputs(obs)
        policy_ids = torch.full((len(inputs),), self.policy_id, device=inputs.device)
        state = self.actor.initial_state(len(inputs)) if self._state is None else self._state
        features, state = self.actor.step(inputs, policy_ids, state)
        self._state = None if state is None else state.detach()
        mean, std = self.actor.gaussian(features, policy_ids)
        return mean + std * torch.randn_like(mean) if stochastic_output else mean

    def reset(self, dones: torch.Tensor | None = None) -> None:
        """Forget the past of the environments that are done, or of all."""
        if dones is None or self._state is None:
            self._state = None
        else:
            self._state = self._state.masked_fill(dones.to(self._state.device).bool().view(-1, 1), 0.0)

    def as_jit(self) -> nn.Module:
        """Return a copy for TorchScript, with the signature of rsl_rl's exports."""
        return self._as_stock_model().as_jit()

    def as_onnx(self, verbose: bool = False) -> nn.Module:
        """Return a copy for ONNX, with the inputs and outputs of rsl_rl's exports."""
        return self._as_stock_model().as_onnx(verbose)

    @torch.no_grad()
    def _as_stock_model(self) -> MLPModel:
        """Return this policy as a plain rsl_rl model on the CPU, its latent folded into the first layer's bias."""
        actor, cfg = self.actor, self.actor.cfg
        assert cfg.distribution_cfg is not None
        distribution = {key: value for key, value in asdict(cfg.distribution_cfg).items() if key != "learn_std"}
        arguments = (
            *(TensorDict({"obs": torch.zeros(1, actor.obs_dim)}, [1]), {"actor": ["obs"]}, "actor", actor.output_dim),
            *(cfg.hidden_dims, cfg.activation, False, distribution),
        )
        with torch.random.fork_rng(devices=[]):  # Initialising layers must not disturb a seeded run.
            recurrent = (cfg.rnn_type, cfg.rnn_hidden_dim, cfg.rnn_num_layers)
            model = RNNModel(*arguments, *recurrent) if cfg.is_recurrent else MLPModel(*arguments)

        weights = {key: value for key, value in actor.state_dict().items() if key.startswith(("mlp.", "rnn."))}
        if actor.latents is not None:
            weight, bias = (
                ("rnn.rnn.weight_ih_l0", "rnn.rnn.bias_ih_l0") if actor.rnn else ("mlp.0.weight", "mlp.0.bias")
            )
            weights[weight], latent_weight = actor.split(weights[weight])
            weights[bias] = weights[bias] + latent_weight @ actor.latents[self.policy_id]
        model.load_state_dict(model.state_dict() | weights)
        model.obs_normalizer = copy.deepcopy(actor.obs_normalizer).cpu()
        if isinstance(actor.rnn_norm, nn.LayerNorm):
            model.mlp = nn.Sequential(copy.deepcopy(actor.rnn_norm).cpu(), *model.mlp)
        return model.eval()
