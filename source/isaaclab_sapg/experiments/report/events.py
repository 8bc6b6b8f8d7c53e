"""Reads chosen tags from TensorBoard files.

TensorBoard's own readers stop at damage without telling the caller, and without TensorFlow they checksum every byte in
Python, which takes minutes for a long run.
"""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import masked_crc32c
from tensorboard.util.tensor_util import make_ndarray

from isaaclab_sapg.runs.folder import EVENT_FILES

_HEADER = struct.Struct("<QI")
"""A record is its length, the length's checksum, the event, and the event's checksum."""
_FOOTER_SIZE = 4


@dataclass
class Logs:
    scalars: dict[str, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    tensors: dict[str, dict[int, np.ndarray]] = field(default_factory=lambda: defaultdict(dict))
    """By tag and iteration. Of an iteration that was logged twice, the later value stands."""
    num_files: int = 0
    broken_files: list[str] = field(default_factory=list)
    """Those that could be read only up to some point."""


def read_logs(folder: Path, prefixes: Collection[str]) -> Logs:
    """Return what the folder's files hold under the tags that start with one of ``prefixes``."""
    logs, needles = Logs(), [prefix.encode() for prefix in prefixes]
    for path in sorted(folder.glob(EVENT_FILES)):
        logs.num_files += 1
        try:
            for record in _records(path.read_bytes()):
                if any(needle in record for needle in needles):
                    _add(logs, Event.FromString(record))
        except (OSError, ValueError, DecodeError, struct.error):
            logs.broken_files.append(path.name)
    return logs


def _records(content: bytes) -> Iterator[bytes]:
    position = 0
    while position < len(content):
        length, checksum = _HEADER.unpack_from(content, position)
        start = position + _HEADER.size
        position = start + length + _FOOTER_SIZE
        if checksum != _checksum(length) or position > len(content):
            raise ValueError("damaged record")
        yield content[start : start + length]


@cache
def _checksum(length: int) -> int:
    return masked_crc32c(struct.pack("<Q", length))


def _add(logs: Logs, event: Event) -> None:
    for value in event.summary.value:
        if value.HasField("simple_value"):
            logs.scalars[value.tag][event.step] = value.simple_value
        elif value.HasField("tensor"):
            logs.tensors[value.tag][event.step] = make_ndarray(value.tensor)
