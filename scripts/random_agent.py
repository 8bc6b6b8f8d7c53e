"""Runs a task with random actions, through Isaac Lab's own command. Without a display it opens no viewer."""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "source"))

from isaaclab.cli import random_agent

import isaaclab_sapg.tasks  # noqa: F401  Registers the tasks even where the package is not installed.

if __name__ == "__main__":
    arguments = sys.argv[1:]
    random_agent(
        arguments if os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY") else ["--visualizer", "none", *arguments]
    )
