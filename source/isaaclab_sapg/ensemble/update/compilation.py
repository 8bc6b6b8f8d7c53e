"""Compiles a function into graphs with fixed shapes, which CUDA graphs can replay."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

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
