"""Writes one policy to a file for other programs."""

from __future__ import annotations

import inspect
import json
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_map_only

from isaaclab_sapg.ensemble.models import papers
from isaaclab_sapg.ensemble.state.stock import PAPER_MODULE
from isaaclab_sapg.runs.checkpoints import write_checkpoint
from isaaclab_sapg.runs.folder import write_atomically
from isaaclab_sapg.validation import InputError


def write_jit(policy: Any, path: Path, clip: float | None) -> None:
    if not hasattr(torch.jit, "script"):
        raise InputError(f"PyTorch {torch.__version__} has no TorchScript any more. Use export_policy_to_onnx.")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, torch.jit.script(_clipped(policy.as_jit().cpu(), clip)).save_to_buffer())


def write_onnx(policy: Any, path: Path, metadata: dict[str, Any], verbose: bool) -> None:
    """Write what rsl_rl does, but with the weights inside. It leaves them in a second file, which is easily lost."""
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"verbose": verbose} if inspect.signature(policy.as_onnx).parameters else {}  # Gone in rsl_rl 5.5.2.
    model = _clipped(policy.as_onnx(**options).cpu(), metadata["clip_actions"]).eval()
    names = {"input_names": model.input_names, "output_names": model.output_names}
    program: Any = torch.onnx.export(
        model, model.get_dummy_inputs(), opset_version=18, dynamo=True, verbose=verbose, **names
    )
    program.model.metadata_props.update({key: json.dumps(value) for key, value in metadata.items()})
    write_atomically(path, program.model_proto.SerializeToString())


def _clipped(model: Any, clip: float | None) -> Any:
    """Make an exported model bound its actions, as the environment's wrapper did in training."""
    if clip is None:
        return model
    if isinstance(getattr(model, "deterministic_output", None), nn.Module):
        model.deterministic_output = nn.Sequential(model.deterministic_output, nn.Hardtanh(-float(clip), float(clip)))
    else:
        print(
            f"[WARNING] Clip the exported policy's actions to ±{clip} yourself. A {type(model).__name__} has no"
            " deterministic_output module, as rsl_rl's have, to put the clip behind."
        )
    return model


def write_stock(checkpoint: dict[str, Any], path: Path) -> None:
    """Write the checkpoint, and beside it the papers' model classes if it names them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A clone holds only its own elements, where a view of one policy would drag the whole table along.
    write_checkpoint(tree_map_only(torch.Tensor, lambda tensor: tensor.cpu().clone(), checkpoint), path)
    if any(checkpoint["infos"][role]["class_name"].startswith(f"{PAPER_MODULE}:") for role in ("actor", "critic")):
        write_atomically(path.with_name(f"{PAPER_MODULE}.py"), Path(papers.__file__).read_bytes())
