"""``sapg benchmark learning``."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from isaaclab_sapg.config.overrides import as_tree
from isaaclab_sapg.core.validation import InputError, check_choice
from isaaclab_sapg.runs.folder import explaining_write_errors, locked

from .arguments import Parser, count, counts, names
from .tables import table

if TYPE_CHECKING:
    from isaaclab_sapg.experiments.benchmark.learning.studies import Plan

_SETTINGS = {
    "ppo": "Every method with the settings that were tuned for PPO",
    "own": "Every method with its own tuned settings",
    "default": "Every method with rsl_rl's default settings",
    "hindsight": "PPO with the best of its grid on these very seeds, and the others untuned",
}
_QUICK = {
    "tasks": ["reacher", "mountain_car", "trap"],
    "algo": ["ppo", "sapg", "sapg_scouting"],
    "settings": ["default"],
    "seeds": 3,
}
_PREFIX = "agent.algorithm."


def parse(argv: list[str]) -> argparse.Namespace:
    parser = Parser(
        "benchmark learning",
        "Compare how well the algorithms learn small tasks that need no simulator. Run it again to resume.",
        f"[options] [{_PREFIX}KEY=VALUE ...]",
    )
    parser.add_argument("--quick", action="store_true", help="Three tasks, three seeds and no tuning, in minutes.")
    parser.add_argument("--tasks", type=names, help="Such as trap,regrasp. All by default.")
    parser.add_argument("--algo", type=names, help="The table's columns, such as ppo,cpo. All by default.")
    parser.add_argument("--settings", type=names, help="The tables: ppo, own, default, hindsight. All by default.")
    parser.add_argument("--seeds", type=count, help="How many seeds are reported (10).")
    parser.add_argument("--num_envs", type=counts, help="Several, such as 512,8192, also draw a figure (2048).")
    parser.add_argument("--iterations", type=count, help="In place of each task's budget.")
    parser.add_argument("--jobs", type=count, default=1, help="How many runs share this machine at once (1).")
    parser.add_argument("--device", default="cpu", help="cpu (default), cuda or cuda:N.")
    parser.add_argument(
        "--output", type=Path, default=Path("logs/learning"), help="The folder for scores and figures (logs/learning)."
    )
    args = parser.parse(argv)
    if args.quick:
        vars(args).update({flag: value for flag, value in _QUICK.items() if getattr(args, flag) is None})
    for name in args.settings or ():
        check_choice("--settings", name, _SETTINGS)
    for override in args.overrides:
        if not override.startswith(_PREFIX):
            raise InputError(f"{override} cannot apply: the tasks and networks are fixed. Set only {_PREFIX}* keys.")
    return args


def make_plan(args: argparse.Namespace) -> Plan:
    """Check the arguments, down to every method's config."""
    from isaaclab_sapg.algorithms.convert import learner_class, resolve
    from isaaclab_sapg.experiments.benchmark.learning import protocol
    from isaaclab_sapg.experiments.benchmark.learning.studies import Plan
    from isaaclab_sapg.experiments.benchmark.learning.trials import METHODS, PPO, train_cfg

    for flag, chosen, choices in (("--tasks", args.tasks, protocol.PROBLEMS), ("--algo", args.algo, METHODS)):
        for name in chosen or ():
            check_choice(flag, name, choices)
    changes = as_tree(dict(override.removeprefix(_PREFIX).partition("=")[::2] for override in args.overrides))
    if tuned := [key for key in protocol.Tuning._fields if key in changes]:
        raise InputError(f"{_PREFIX}{tuned[0]} is what the benchmark tunes. Leave it out.")
    if changes and args.algo == [PPO]:
        raise InputError(f"Overrides leave {PPO} as it is. Add another method to --algo.")
    first = protocol.REPORTED_SEEDS.start
    plan = Plan(
        list(dict.fromkeys(args.tasks or protocol.PROBLEMS)),
        list(dict.fromkeys(args.algo or METHODS)),
        range(first, first + args.seeds) if args.seeds else protocol.REPORTED_SEEDS,
        sorted(set(args.num_envs or [protocol.NUM_ENVS])),
        json.dumps(changes, sort_keys=True, default=repr) if changes else "",
        args.iterations,
    )
    for method in plan.methods:
        cfg = train_cfg(plan.trials(plan.tasks[0], method, protocol.Tuning(), plan.sizes[0], plan.seeds)[0])
        learner_class(cfg).check_can_train(resolve(cfg), plan.sizes[0])
    return plan


def run(argv: list[str]) -> None:
    args = parse(argv)

    from isaaclab_sapg.core.devices import resolve_device
    from isaaclab_sapg.experiments.benchmark.learning.figure import draw_scaling
    from isaaclab_sapg.experiments.benchmark.learning.ledger import Ledger
    from isaaclab_sapg.experiments.benchmark.learning.studies import compare, table_rows

    plan, device, tables = make_plan(args), resolve_device(args.device), []
    with locked(args.output):
        ledger = Ledger(args.output / "trials.csv", device, args.jobs)
        for settings in dict.fromkeys(args.settings or _SETTINGS):
            scores = compare(plan, ledger, settings)
            tables.append(f"{_SETTINGS[settings]}:\n\n{table(table_rows(scores))}\n")
            if len(plan.sizes) > 1:
                with explaining_write_errors(args.output):
                    draw_scaling(scores, args.output / f"scaling_{settings}.png")
    print(f"\nMean scores over {len(plan.seeds)} seed(s), with 95% intervals. Every run is in {args.output}.\n")
    print("\n".join(tables))
