"""Runs a fused LSTM or GRU over whole rollout windows, honouring the episode ends inside them.

A fused call cannot reset its state midway. So one call runs every window from its stored state, a second runs
only the episodes that begin inside a window, from zeros, and their outputs replace those of the first.

A recurrent state is one tensor ``[parts, layers, batch, hidden]``. An LSTM has two parts and a GRU has one.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import nn


class Restarts(NamedTuple):
    """The episodes that begin inside a batch of windows ``[T, W]``. Positions index the flattened batch."""

    sources: torch.Tensor
    """``[L, E]``: the position of each step of each such episode, padded to the longest."""
    steps: torch.Tensor
    """``[R]``: which entries of the flattened ``sources`` are not padding."""
    targets: torch.Tensor
    """``[R]``: the positions of those entries."""


def find_restarts(dones: torch.Tensor, num_steps: int, device: torch.device | str) -> Restarts | None:
    """Locate the episodes that begin inside windows of ``num_steps`` steps, or return None if there are none.

    ``dones`` has shape ``[>= num_steps - 1, W]``. It is on the host, because the result's shapes depend on it.
    """
    width = dones.shape[1]
    window, last_step = dones[: num_steps - 1].T.nonzero(as_tuple=True)
    if len(window) == 0:
        return None
    start = last_step + 1
    stop = torch.full_like(start, num_steps)
    stop[:-1] = torch.where(window[1:] == window[:-1], start[1:], num_steps)
    time = start + torch.arange(int((stop - start).max()))[:, None]
    sources = time.clamp(max=num_steps - 1) * width + window
    steps = (time < stop).flatten().nonzero().squeeze(1)
    return Restarts(sources.to(device), steps.to(device), sources.flatten()[steps].to(device))


def run(rnn: nn.LSTM | nn.GRU, inputs: torch.Tensor, state: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Run ``inputs`` ``[T, W, D]`` from ``state``, with no resets. Return the outputs and the final state."""
    if isinstance(rnn, nn.LSTM):
        outputs, final = rnn(inputs, (state[0].contiguous(), state[1].contiguous()))
        return outputs, torch.stack(final).to(state.dtype)
    outputs, final = rnn(inputs, state[0].contiguous())
    return outputs, final[None].to(state.dtype)


def unroll(rnn: nn.LSTM | nn.GRU, inputs: torch.Tensor, state: torch.Tensor, restarts: Restarts | None) -> torch.Tensor:
    """Return the outputs ``[T, W, H]`` for ``inputs`` ``[T, W, D]``, with the state zeroed after each episode."""
    outputs, _ = run(rnn, inputs, state)
    if restarts is None:
        return outputs
    episodes = inputs.flatten(0, 1).index_select(0, restarts.sources.flatten()).unflatten(0, restarts.sources.shape)
    fresh = rnn(episodes)[0].flatten(0, 1).index_select(0, restarts.steps)
    return outputs.flatten(0, 1).index_copy(0, restarts.targets, fresh).view_as(outputs)
