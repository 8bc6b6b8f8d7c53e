"""``sapg new``."""

from __future__ import annotations

import argparse
import re
import shlex
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import InputError, check_choice

from .arguments import Parser

_TEMPLATES = Path(__file__).with_name("templates")


def make_parser() -> Parser:
    parser = Parser("new", "Write a package with a first task for your robot.", "NAME --robot FILE [options]")
    parser.add_argument("name", help="Of the task and of the package's folder, such as MyArm.")
    parser.add_argument("--robot", type=Path, required=True, help="A URDF, MJCF or USD file.")
    parser.add_argument(
        "--base", choices=("fixed", "floating"), help="By default as in the file, and fixed for a URDF."
    )
    parser.add_argument("--tip", help="With a fixed base, the link that reaches for goals. By default the last one.")
    return parser


def run(argv: list[str]) -> None:
    args = make_parser().parse(argv)
    module, folder = _check(args), Path(args.name)

    import jinja2

    from isaaclab_sapg.assets.inspection import inspect_robot
    from isaaclab_sapg.assets.robot_files import robot_usd

    usd = robot_usd(args.robot, args.base and args.base == "fixed")
    robot = inspect_robot(usd)
    if args.tip is not None:
        if not robot.is_fixed:
            raise InputError("--tip has no effect on a floating base, whose task is to walk. Leave it out.")
        check_choice("--tip", args.tip, robot.bodies)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["short"] = lambda value: float(f"{value:.3g}")
    values = {"task": args.name, "module": module, "robot": robot, "tip": args.tip or robot.tip}
    files = {"pyproject.toml": "pyproject", f"{module}/env.py": "reach" if robot.is_fixed else "walk"}
    files |= {f"{module}/__init__.py": "registration", f"{module}/env_cfg.py": "env_cfg"}
    try:
        with tempfile.TemporaryDirectory(dir=".") as scratch:
            (package := Path(scratch, args.name, module)).mkdir(parents=True)
            shutil.copy(usd, package / "robot.usdc")
            for name, template in files.items():
                (package.parent / name).write_text(templates.get_template(f"{template}.jinja").render(values))
            package.parent.rename(folder)
    except OSError as error:
        raise InputError(f"Cannot write {folder.resolve()}: {error.strerror}. Start in a folder of yours.") from error
    goal = f"bring {values['tip']} to goals" if robot.is_fixed else "walk forwards"
    logger.info(
        f"Wrote {folder}, in which {len(robot.motors)} joints learn to {goal}. Install it, and train:\n"
        f"    {shlex.quote(sys.executable)} -m uv pip install --no-deps --editable ./{folder}\n"
        f"    sapg train --task {args.name}"
    )


def _check(args: argparse.Namespace) -> str:
    """Return the name of the Python package."""
    if args.overrides:
        raise InputError(f"Unexpected argument '{args.overrides[0]}'. Change the new package's env_cfg.py instead.")
    if not re.fullmatch(r"[A-Za-z]([A-Za-z0-9_-]*[A-Za-z0-9])?", args.name):
        raise InputError(
            f"A task's name starts with a letter, and has only letters, digits, - and _, unlike {args.name!r}."
        )
    if Path(args.name).exists():
        raise InputError(f"{args.name} exists already. Choose another name, or move it away.")
    import gymnasium

    if any(args.name in (spec.id, spec.name) for spec in gymnasium.registry.values()) or args.name.startswith("Toy-"):
        raise InputError(f"There is a task {args.name} already. Choose another name, such as My{args.name}.")
    module = f"{args.name.lower().replace('-', '_')}_task"
    if find_spec(module):
        raise InputError(f"A package {module} is installed already. Choose another name, or uninstall it.")
    return module
