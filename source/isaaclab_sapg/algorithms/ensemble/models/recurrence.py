"""Runs a fused LSTM or GRU over whole rollout windows, honouring the episode ends inside them.

A fused call cannot reset its state midway. So each episode that begins inside a window joins the batch as one
more window that starts from zeros, and its outputs replace the original window's.

That cannot be compiled, because the batch's shape changes. Compiled code runs a masked loop over the steps.

A recurrent state is one tensor ``[parts, layers, batch, hidden]``. An LSTM has two parts and a GRU has one.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional as F


class Restarts(NamedTuple):
    """The ``E`` episodes that begin inside a batch of windows ``[T, W]``. Positions index a flattened batch."""

    sources: torch.Tensor
    """``[T, E]``: the position of each step of each such episode. The window's last step pads it."""
    outputs: torch.Tensor
    """``[T, W]``: where each step's output is, in the batch ``[T, W + E]`` that has the episodes as extra windows."""


Resets = Restarts | torch.Tensor | None
"""Where episodes end inside windows: for the fused call, or as the mask ``[T, W]`` for the loop."""

_CELL_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


def find_restarts(dones: torch.Tensor, num_steps: int, device: torch.device | str) -> Restarts | None:
    """Locate the episodes that begin inside windows of ``num_steps`` steps, or return None if there are none.

    ``dones`` has shape ``[>= num_steps - 1, W]``. It is on the host, because the result's shapes depend on it.
    """
    width = dones.shape[1]
    window, last_step = dones[: num_steps - 1].T.nonzero(as_tuple=True)
    if len(window) == 0:
        return None
    steps, start, count = torch.arange(num_steps)[:, None], last_step + 1, len(window)
    sources = (start + steps).clamp(max=num_steps - 1) * width + window
    # Episodes are in order of time within each window, so a step belongs to the highest-numbered one begun so far.
    begun = torch.full((num_steps, width), -1).index_put_((start, window), torch.arange(count)).cummax(dim=0).values
    in_episode = (steps - start[begun]) * (width + count) + width + begun
    outputs = torch.where(begun < 0, steps * (width + count) + torch.arange(width), in_episode)
    return Restarts(sources.to(device), outputs.to(device))


def run_loop(
    rnn: nn.LSTM | nn.GRU, inputs: torch.Tensor, state: torch.Tensor, dones: torch.Tensor | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """Do what :func:`run` does step by step, zeroing the state after each of ``dones`` ``[T, W]``."""
    finals = []
    for layer in range(rnn.num_layers):
        w_ih, w_hh, b_ih, b_hh = (getattr(rnn, f"{name}_l{layer}") for name in _CELL_WEIGHTS)
        parts, outputs = state[:, layer].unbind(), []
        for step, from_input in enumerate(F.linear(inputs, w_ih, b_ih).unbind()):
            parts = _cell(from_input, F.linear(parts[0], w_hh, b_hh), *parts)
            outputs.append(parts[0])
            if dones is not None:
                parts = tuple(part.masked_fill(dones[step, :, None], 0.0) for part in parts)
        inputs = torch.stack(outputs)
        finals.append(torch.stack(parts))
    return inputs, torch.stack(finals, dim=1).to(state.dtype)


def _cell(
    from_input: torch.Tensor, from_hidden: torch.Tensor, hidden: torch.Tensor, memory: torch.Tensor | None = None
) -> tuple[torch.Tensor, ...]:
    """PyTorch's LSTM equations, or its GRU's where there is no ``memory``."""
    if memory is None:
        size = hidden.shape[-1]
        reset, keep = (from_input[:, :-size] + from_hidden[:, :-size]).sigmoid().chunk(2, dim=-1)
        new = (from_input[:, -size:] + reset * from_hidden[:, -size:]).tanh()
        return (new + keep * (hidden - new),)
    admit, keep, new, emit = (from_input + from_hidden).chunk(4, dim=-1)
    memory = keep.sigmoid() * memory + admit.sigmoid() * new.tanh()
    return emit.sigmoid() * memory.tanh(), memory


def run(rnn: nn.LSTM | nn.GRU, inputs: torch.Tensor, state: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Run ``inputs`` ``[T, W, D]`` from ``state``, with no resets. Return the outputs and the final state."""
    if torch.compiler.is_compiling():
        return run_loop(rnn, inputs, state)
    # The fused call stays in float32. Autocast would run cuDNN's in float16 even when asked for bf16, where the
    # gradients of a mean over many rows underflow. Most CPUs have no fused bf16 call at all.
    with torch.autocast("cuda" if inputs.is_cuda else "cpu", enabled=False):
        inputs = inputs.to(state.dtype)  # An encoder in front of it may have run in bf16.
        if isinstance(rnn, nn.LSTM):
            outputs, final = rnn(inputs, (state[0].contiguous(), state[1].contiguous()))
            return outputs, torch.stack(final)
        outputs, final = rnn(inputs, state[0].contiguous())
        return outputs, final[None]


def unroll(
    rnn: nn.LSTM | nn.GRU, inputs: torch.Tensor, state: torch.Tensor, restarts: Restarts | torch.Tensor
) -> torch.Tensor:
    """Return the outputs ``[T, W, H]`` for ``inputs`` ``[T, W, D]``, with the state zeroed after each episode."""
    if isinstance(restarts, torch.Tensor):
        return run_loop(rnn, inputs, state, restarts)[0]
    inputs = torch.cat((inputs, take(inputs, restarts.sources)), dim=1)
    state = F.pad(state, (0, 0, 0, restarts.sources.shape[1]))
    return take(run(rnn, inputs, state)[0], restarts.outputs)


def take(steps: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    """Return the entries of ``steps`` ``[T, W, ...]`` at flat ``positions``, in the shape of those."""
    return steps.flatten(0, 1).index_select(0, positions.flatten()).unflatten(0, positions.shape)
