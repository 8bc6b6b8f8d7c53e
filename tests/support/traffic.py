"""Counts what a program would move between the host and a GPU, on any device."""

import torch
import warp as wp
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
_READS = (
    aten._local_scalar_dense,
    aten.nonzero,
    aten.masked_select,
    aten._unique2,
    aten._linalg_check_errors,
    aten.equal,
)
_INDEXING = (aten.index, aten.index_put, aten.index_put_)


class _Operators(TorchDispatchMode):
    def __init__(self, traffic):
        super().__init__()
        self._traffic = traffic

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self._traffic.operations += not function.is_view
        by_mask = function.overloadpacket in _INDEXING and any(x is not None and x.dtype == torch.bool for x in args[1])
        if by_mask or function.overloadpacket in _READS:
            self._traffic.reads.append(str(function))
        return function(*args, **(kwargs or {}))


class Traffic(TorchFunctionMode):
    """On a CPU these calls move nothing, so they are known by their names and arguments."""

    def __init__(self):
        super().__init__()
        self._operators = _Operators(self)
        self.reads, self.uploads, self.operations = [], [], 0

    def take(self):
        """Return the reads, the uploads and the number of operations since the last call."""
        counted = self.reads, self.uploads, self.operations
        self.reads, self.uploads, self.operations = [], [], 0
        return counted

    def __enter__(self):
        self._operators.__enter__()
        return super().__enter__()

    def __exit__(self, *error):
        super().__exit__(*error)
        self._operators.__exit__(*error)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = getattr(function, "__name__", "")
        if name in ("tolist", "numpy", "cpu"):
            self.reads.append(name)
        if name in ("tensor", "new_tensor", "as_tensor"):
            source = args[name == "new_tensor"]
            # Warp lends its arrays to torch this way, and on a CPU through NumPy.
            if not any(isinstance(x, torch.Tensor | wp.array) for x in (source, getattr(source, "base", None))):
                self.uploads.append(name)
        if name in ("__getitem__", "__setitem__"):
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            is_number = name == "__setitem__" and not torch.is_tensor(args[2])
            if any(isinstance(part, list) or (is_number and torch.is_tensor(part)) for part in index):
                self.uploads.append(name)
        return function(*args, **(kwargs or {}))
