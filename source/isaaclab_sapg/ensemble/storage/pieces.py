"""Keeps batches within ``micro_batch_size``, and explains a lack of memory."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

from isaaclab_sapg.allocation import explaining_lack_of_memory

CPU_MICRO_BATCH_SIZE = 4096
"""The default on a CPU, where larger batches leave the cache and take fresh pages from the system at every step."""


def count_pieces(num_rows: int, micro_batch_size: int | None) -> int:
    """Return into how many pieces these rows must be split."""
    return 1 if micro_batch_size is None else max(math.ceil(num_rows / micro_batch_size), 1)


@contextmanager
def naming_the_remedy() -> Iterator[None]:
    """Turn a failed allocation, on any device, into an error that says which settings to lower."""
    with explaining_lack_of_memory(
        "The learner ran out of memory. Set or lower algorithm.micro_batch_size, which leaves the update as it is."
        " If that is not enough, lower the number of environments, num_steps_per_env, algorithm.coupling.fraction or"
        " the networks' widths."
    ):
        yield
