"""A second device without a GPU: tensors that compute on the CPU, but refuse to mix with the host's as CUDA's do.

FakeTensorMode and plain meta tensors hold no values, and the learner branches on values once per iteration.
"""

from contextlib import contextmanager
from importlib import import_module
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten

# Autograd needs a device type that torch has a guard for, which without a driver leaves only meta. The index keeps
# torch.tensor() from taking its shortcut for meta, which drops the data.
DEVICE = "meta:0"

_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class WrongDeviceError(RuntimeError):
    """What CUDA would have raised."""


class DeviceTensor(torch.Tensor):
    """Reports `DEVICE`, and keeps its values in `host`."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    is_meta = False  # It has values, so load_state_dict need not warn.

    @staticmethod
    def __new__(cls, host):
        layout = {"strides": host.stride(), "storage_offset": host.storage_offset(), "dtype": host.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, host.shape, device=DEVICE, **layout)
        tensor.host = host
        return tensor

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})

    def __repr__(self):
        return f"DeviceTensor({self.host})"

    def __format__(self, spec):
        return format(self.host, spec)

    def __reduce_ex__(self, protocol):
        """Checkpoints are read with map_location="cpu", so the file need not say where a tensor was."""
        return self.host.__reduce_ex__(protocol)

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        return torch.nn.Parameter(copy, self.requires_grad) if isinstance(self, torch.nn.Parameter) else copy

    def tolist(self):
        return self.host.tolist()

    def numpy(self, *, force=False):
        if not force:
            raise WrongDeviceError("NumPy cannot read a tensor on the device.")
        return self.host.numpy()


def _check(function, args, kwargs, on_device):
    """CUDA's rules: only copies, indices and host scalars that are read may cross, and generators never."""
    if on_device and kwargs.get("generator") is not None:
        raise WrongDeviceError(f"{function} draws on the device from a generator of the host.")
    if function.overloadpacket in (aten.copy_, aten._to_copy):
        return
    operands = tree_leaves((args, kwargs))
    if function.overloadpacket in _INDEXING and isinstance(args[0], DeviceTensor):
        operands = tree_leaves((args[0], args[2:]))
    tensors = [value for value in operands if isinstance(value, torch.Tensor)]
    written = tensors[0] if tensors and function._schema.is_mutable else None
    on_host = [tensor for tensor in tensors if not isinstance(tensor, DeviceTensor)]
    if len(on_host) < len(tensors) and any(tensor.dim() > 0 or tensor is written for tensor in on_host):
        raise WrongDeviceError(f"{function} got tensors of both the host and the device.")


def _run(function, args, kwargs):
    if function.overloadpacket is aten.to:  # Only inference mode lets it through whole. It may or may not copy.
        with _Mode():
            return function._op_dk(torch.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
    on_device = any(isinstance(value, DeviceTensor) for value in tree_leaves((args, kwargs)))
    if kwargs.get("device") is not None:
        wants_device = kwargs["device"].type != "cpu"
        if not (on_device or wants_device):
            return function(*args, **kwargs)
        on_device, kwargs = wants_device, kwargs | {"device": torch.device("cpu")}
    elif not on_device:
        return function(*args, **kwargs)
    _check(function, args, kwargs, on_device)
    host_args, host_kwargs = tree_map_only(DeviceTensor, lambda tensor: tensor.host, (args, kwargs))
    results = function(*host_args, **host_kwargs)
    if not on_device or (function.overloadpacket is aten.copy_ and not isinstance(args[0], DeviceTensor)):
        return results
    # A view is an inference tensor if its base is, whatever the mode.
    with torch.inference_mode(args[0].is_inference() if function.is_view else torch.is_inference_mode_enabled()):
        results = tree_map_only(torch.Tensor, DeviceTensor, results)
    return results if results is None else return_and_correct_aliasing(function, args, kwargs, results)


class _Mode(TorchDispatchMode):
    """Sees the calls that no tensor on the device takes part in, such as `torch.zeros(3, device=DEVICE)`."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})


@contextmanager
def second_device():
    """Make `DEVICE` usable."""
    optimizers = import_module("torch.optim.optimizer")
    lifted_on_host = torch._C._only_lift_cpu_tensors()
    torch._C._set_only_lift_cpu_tensors(True)  # Otherwise torch.tensor() moves its result where no mode sees it.
    try:
        with patch.object(optimizers, "_get_fused_kernels_supported_devices", lambda: ["cpu", "meta"]), _Mode():
            yield DEVICE
    finally:
        torch._C._set_only_lift_cpu_tensors(lifted_on_host)
