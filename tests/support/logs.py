"""Reads TensorBoard files record by record, so that no reader's tidying can hide a repeat."""

import json

import onnx
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader


def logged(folder, tag):
    """Return the tag's (step, value) pairs."""
    return sorted(
        (event.step, value.simple_value)
        for file in folder.rglob("*tfevents*")
        for event in LegacyEventFileLoader(str(file)).Load()
        for value in event.summary.value
        if value.tag == tag
    )


def logged_steps(folder, tag="Loss/value"):
    return [step for step, _ in logged(folder, tag)]


def metadata(path):
    """Return what an ONNX file says of itself."""
    return {entry.key: json.loads(entry.value) for entry in onnx.load(path).metadata_props}
