"""Flags that the commands share. They have Isaac Lab's names."""

from __future__ import annotations

import argparse
from typing import Any, NoReturn

from isaaclab_sapg.core.schema import Count, as_type
from isaaclab_sapg.core.validation import InputError, suggest
from isaaclab_sapg.runs.credentials import check_no_credentials

_USAGE = "[options] [presets=NAME] [physics=NAME] [env.KEY=VALUE ...] [agent.KEY=VALUE ...]"


class Parser(argparse.ArgumentParser):
    """Reports mistakes in one line, and collects ``key=value`` arguments as ``overrides``."""

    def __init__(self, command: str, description: str, usage: str = _USAGE) -> None:
        super().__init__(f"sapg {command}", f"%(prog)s {usage}", description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")

    def parse(self, argv: list[str]) -> argparse.Namespace:
        args, rest = self.parse_known_args(argv)
        if "--headless" in rest and getattr(args, "visualizer", None) not in (None, "none"):
            raise InputError(f"--headless contradicts --viz {args.visualizer}. Pass only one of them.")
        rest = [word for word in rest if word != "--headless"]  # It asks for what happens anyway.
        for word in rest:
            if word.startswith("-"):
                flag = word.partition("=")[0]
                raise InputError(f"There is no flag {flag}. {suggest(flag, self._option_string_actions)}")
            if "=" not in word:
                raise InputError(f"Unexpected argument '{word}'. An override is one word, such as agent.seed=1.")
        check_no_credentials(rest)
        args.overrides = rest
        if ":" in (getattr(args, "task", None) or "") and not args.external_callback:  # Gymnasium's module:Task.
            args.external_callback = f"{args.task.rpartition(':')[0]}:"
        return args


def count(text: str) -> int:
    """Parse a positive whole number, which may be written like ``2e10``."""
    try:
        return as_type("it", float(text), Count)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"must be a whole number of at least 1 and at most 1e18, not '{text}'"
        ) from None


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def counts(text: str) -> list[int]:
    return [count(name) for name in names(text)]


def environment(text: str) -> int | str:
    if text not in ("best", "worst") and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be an environment's number, best or worst, not '{text}'")
    return int(text) if text.isdecimal() else text


def _task_names(**_: Any) -> list[str]:
    """Return this package's tasks and Gymnasium's. Loading all of Isaac Lab's would take seconds."""
    import gymnasium

    import isaaclab_sapg.tasks  # noqa: F401

    return list(gymnasium.registry)


def add_simulation_flags(parser: Parser) -> None:
    """Add the flags for the task, the device, the viewers and the video."""
    task: Any = parser.add_argument("--task", help="Such as Isaac-SAPG-Reorient, Pendulum-v1 or Toy-Trap.")
    task.completer = _task_names
    parser.add_argument("--num_envs", type=count, help="Number of environments.")
    parser.add_argument("--ignore_memory", action="store_true", help="Start although the run seems too large to fit.")
    parser.add_argument("--seed", type=int, help="Random seed. -1 picks one.")
    parser.add_argument("--device", help="cpu, cuda or cuda:N. By default the GPU, if there is one.")
    parser.add_argument("--visualizer", "--viz", help="Isaac Lab viewers to open, such as newton_gl or viser.")
    parser.add_argument("--deterministic", action="store_true", help="Ask the GPU for reproducible results.")
    parser.add_argument("--external_callback", help="module.function to call first, to register your tasks.")
    parser.add_argument("--video", action="store_true", help="Film one environment. Needs no display or GPU.")
    parser.add_argument("--env_id", type=environment, help="Which to film (0). evaluate also takes best and worst.")
    parser.add_argument("--video_length", type=count, help="Control steps per clip (300).")
