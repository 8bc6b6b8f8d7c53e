"""The ``sapg`` command. Each subcommand is one module with a ``run(argv)`` function."""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from importlib import import_module

from isaaclab_sapg.core.validation import RUN_ERRORS, InputError, suggest
from isaaclab_sapg.core.versions import VERSION, VersionError, check_rsl_rl

from .pipes import stopping_at_a_closed_pipe

COMMANDS = {
    "new": "Write a package with a first task for your robot.",
    "train": "Train a policy on a task.",
    "play": "Run, film and export a trained policy.",
    "evaluate": "Score trained policies on whole episodes.",
    "report": "Compare runs on one page.",
    "sweep": "Run an experiment file's runs, here or on Slurm.",
    "benchmark": "Time the learner, the physics or a training loop.",
}

_LEFT_OUT_OF_A_LIGHT_INSTALL = (
    *("imageio", "jinja2", "matplotlib", "pydantic", "scipy", "yaml"),
    *(
        "gymnasium",
        "hydra",
        "isaaclab",
        "isaaclab_rl",
        "isaaclab_tasks",
        "mujoco",
        "newton",
        "omegaconf",
        "pxr",
        "warp",
    ),
)
_INSTALLS = (
    "Without Isaac Lab, run: pip install gymnasium imageio[ffmpeg] jinja2 matplotlib pydantic pyyaml scipy."
    " For Isaac Lab's tasks, install isaaclab_sapg without --no-deps, on Python 3.12."
)
_USAGE = "usage: sapg [--version] COMMAND [--help] ...\n\n" + "\n".join(
    f"  {name:<12}{text}" for name, text in COMMANDS.items()
)


def main(argv: list[str] | None = None) -> int:
    """Run the command in ``argv[0]``, and return the process's exit status."""
    if "_ARGCOMPLETE" in os.environ:
        _complete()
    command, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    with stopping_at_a_closed_pipe():
        return _run(command, arguments)


def _complete() -> None:
    """Answer the shell's request for completions, and exit."""
    import argcomplete

    parser = argparse.ArgumentParser("sapg")
    parser.add_argument("--version", action="store_true")
    commands = parser.add_subparsers()
    for name in COMMANDS:
        commands.add_parser(name, parents=[import_module(f"{__name__}.{name}").make_parser()], add_help=False)
    argcomplete.autocomplete(parser)


def _run(command: str, arguments: list[str]) -> int:
    if command in ("-h", "--help"):
        print(_USAGE)
        return 0
    if command == "--version":
        print(f"isaaclab_sapg {VERSION}")
        return 0
    warnings.filterwarnings("ignore", category=SyntaxWarning)  # moviepy's, whenever its bytecode is not cached
    try:
        if command not in COMMANDS:
            raise InputError(f"There is no command '{command}'. {suggest(command, COMMANDS)}")
        if command in ("train", "play", "evaluate", "benchmark"):
            # A spinning thread holds the core that its partner waits for, as soon as any other program wants one too.
            # OpenMP reads this once, when torch is imported.
            os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        check_rsl_rl()
        import_module(f"{__name__}.{command}").run(arguments)
    except (InputError, VersionError, *RUN_ERRORS) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1 if isinstance(error, RUN_ERRORS) else 2
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _LEFT_OUT_OF_A_LIGHT_INSTALL:
            raise
        print(f"error: sapg {command} needs '{error.name}'. {_INSTALLS}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
