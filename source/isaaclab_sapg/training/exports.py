"""Writes one policy to a file for other programs."""

from __future__ import annotations

import inspect
import io
import json
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_map_only

from isaaclab_sapg.algorithms.ensemble.checkpoints import PAPER_MODULE
from isaaclab_sapg.algorithms.ensemble.models import papers
from isaaclab_sapg.core.files import written_whole
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.runs.checkpoints import write_checkpoint


def write_jit(policy: Any, path: Path, clip: float | None) -> None:
    if not hasattr(torch.jit, "script"):
        raise InputError(f"PyTorch {torch.__version__} has no TorchScript any more. Use export_policy_to_onnx.")
    path.parent.mkdir(parents=True, exist_ok=True)
    script = torch.jit.script(policy.as_jit().cpu())
    archive = io.BytesIO((script if clip is None else _clipped_script(script, float(clip))).save_to_buffer())
    with written_whole(path) as partial, zipfile.ZipFile(archive) as source, zipfile.ZipFile(partial, "w") as target:
        for name in source.namelist():
            if not name.endswith(".debug_pkl"):  # These hold the model's source text and its paths on this machine.
                target.writestr(name, source.read(name))


def write_onnx(policy: Any, path: Path, metadata: dict[str, Any], verbose: bool) -> None:
    """Write what rsl_rl does, but with the weights inside. It leaves them in a second file, which is easily lost."""
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"verbose": verbose} if inspect.signature(policy.as_onnx).parameters else {}  # Gone in rsl_rl 5.5.2.
    model = policy.as_onnx(**options).cpu().eval()
    if (clip := metadata["clip_actions"]) is not None:
        model.register_forward_hook(lambda module, inputs, output: _clipped_output(output, float(clip)))
    names = {"input_names": model.input_names, "output_names": model.output_names}
    program: Any = torch.onnx.export(
        model, model.get_dummy_inputs(), opset_version=18, dynamo=True, verbose=verbose, **names
    )
    for node in program.model.graph.all_nodes():  # Each has a stack trace with this machine's paths.
        node.metadata_props.clear()
    program.model.metadata_props.update({key: json.dumps(value) for key, value in metadata.items()})
    with written_whole(path) as partial:
        partial.write_bytes(program.model_proto.SerializeToString())


def _clipped_output(output: Any, clip: float) -> Any:
    """Bound the actions, as the environment did in training. A recurrent model returns its state after them."""
    return output.clamp(-clip, clip) if torch.is_tensor(output) else (output[0].clamp(-clip, clip), *output[1:])


def _clipped_script(model: Any, clip: float) -> Any:
    """Return a scripted model with the same methods, whose ``forward`` bounds the actions."""

    class Clipped(nn.Module):  # A new class each time, because TorchScript keeps the methods with the class.
        def __init__(self) -> None:
            super().__init__()
            self.model, self.clip = model, clip

    script = torch.jit.script(Clipped())
    for method in model._c._method_names():
        schema = getattr(model, method).schema
        inputs = schema.arguments[1:]
        signature = ", ".join(["self", *map(_declaration, inputs)])
        result = "out"
        if method == "forward":
            clamp = "clamp(-self.clip, self.clip)"
            has_state = isinstance(schema.returns[0].type, torch.TupleType)
            result = f"(out[0].{clamp},) + out[1:]" if has_state else f"out.{clamp}"
        call = f"self.model.{method}({', '.join(x.name for x in inputs)})"
        script.define(f"def {method}({signature}):\n    out = {call}\n    return {result}\n")
    return script


def _declaration(argument: Any) -> str:
    default = f" = {argument.default_value!r}" if argument.has_default_value() else ""
    return f"{argument.name}: {argument.type.annotation_str}{default}"


def write_stock(checkpoint: dict[str, Any], path: Path) -> None:
    """Write the checkpoint, and beside it the papers' model classes if it names them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if any(checkpoint["infos"][role]["class_name"].startswith(f"{PAPER_MODULE}:") for role in ("actor", "critic")):
        with written_whole(path.with_name(f"{PAPER_MODULE}.py")) as partial:  # First: the checkpoint needs it.
            partial.write_bytes(Path(papers.__file__).read_bytes())
    # A clone holds only its own elements, where a view of one policy would drag the whole table along.
    write_checkpoint(tree_map_only(torch.Tensor, lambda tensor: tensor.cpu().clone(), checkpoint), path)
