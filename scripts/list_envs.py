"""Lists the tasks of this package. ``--all`` or ``--keyword`` choose among all that Isaac Lab knows."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "source"))

from isaaclab.cli import list_envs

import isaaclab_sapg.tasks  # noqa: F401  Registers the tasks even where the package is not installed.

if __name__ == "__main__":
    arguments = sys.argv[1:]
    list_envs(
        arguments
        if {"--all", "--keyword"} & {word.partition("=")[0] for word in arguments}
        else ["--keyword", "SAPG", *arguments]
    )
