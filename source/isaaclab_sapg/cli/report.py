"""``sapg report``."""

from __future__ import annotations

import argparse
from pathlib import Path

from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import InputError, check_choice, check_range, suggest

from .arguments import Parser, count


def inches(text: str) -> tuple[float, float]:
    try:
        width, height = map(float, text.split(","))
        for side in (width, height):
            check_range("it", side, least=1.5, most=30)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be WIDTH,HEIGHT in inches from 1.5 to 30, not '{text}'") from None
    return width, height


def make_parser() -> Parser:
    parser = Parser("report", "Compare runs on one page. Needs no simulator.", "FOLDER ... [options]")
    parser.add_argument("folders", type=Path, nargs="+", help="Run folders, or folders with runs anywhere below.")
    parser.add_argument("--output", type=Path, default=Path("report.html"), help="The page (report.html).")
    parser.add_argument("--metric", help="A leader's metric such as lifted, or any logged tag. By default the task's.")
    parser.add_argument("--evaluated", action="store_true", help="Score runs by 'evaluate' in place of their logs.")
    parser.add_argument(
        "--steps", type=count, help="Score after so many steps. By default where the shortest run ends."
    )
    parser.add_argument("--size", type=inches, default="3.5,2.4", help="A figure's WIDTH,HEIGHT in inches (3.5,2.4).")
    parser.add_argument("--smooth", type=float, default=0.0, help="Average curves over this share of a run (0).")
    parser.add_argument(
        "--label", nargs=2, action="append", default=[], metavar=("OLD", "NEW"), help="Rename a group, task or axis."
    )
    return parser


def parse(argv: list[str]) -> argparse.Namespace:
    args = make_parser().parse(argv)
    check_range("--smooth", args.smooth, least=0, most=1)
    if args.overrides:
        raise InputError(f"Unexpected argument '{args.overrides[0]}'. Name all folders together.")
    if args.output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--output must name an .html file, not {args.output}.")
    return args


def run(argv: list[str]) -> None:
    args = parse(argv)

    # These imports take seconds, which --help and a mistyped flag should not wait for.
    from isaaclab_sapg.experiments.report.comparison import compare
    from isaaclab_sapg.experiments.report.effects import effects
    from isaaclab_sapg.experiments.report.evaluations import use_evaluations
    from isaaclab_sapg.experiments.report.figures import labels_of
    from isaaclab_sapg.experiments.report.findings import findings
    from isaaclab_sapg.experiments.report.look import PlotStyle
    from isaaclab_sapg.experiments.report.page import files_folder, write_report
    from isaaclab_sapg.experiments.report.runs import find_runs

    runs = find_runs(args.folders, args.metric)
    if args.evaluated:
        use_evaluations(runs)
        found = [each for run in runs for each in (run.evaluations or {}).values() if each]
        if not found:
            raise InputError("No run has been evaluated. Run 'evaluate --checkpoint RUN' for each first.")
        if args.metric:
            check_choice("With --evaluated, --metric", args.metric, sorted({n for each in found for n in each.means}))
    elif args.metric and not any(run.logs.scalars[run.tag(args.metric)] for run in runs):
        known = {
            tag.removeprefix("Ensemble/leader_") for run in runs for tag, values in run.logs.scalars.items() if values
        }
        raise InputError(f"No run logs '{args.metric}'. {suggest(args.metric, sorted(known))}")
    if args.steps and not any(run.iterations_for(args.steps) <= run.num_iterations for run in runs):
        raise InputError(f"No run reaches --steps {args.steps:,}. The longest has {max(r.env_steps for r in runs):,}.")
    comparisons, look = compare(runs, args.metric, args.steps), PlotStyle(args.size, args.smooth, dict(args.label))
    for old in look.labels:
        check_choice("--label", old, dict.fromkeys(label for each in comparisons for label in labels_of(each)))
    for comparison in comparisons:
        if len({look.name(group.label) for group in comparison.groups}) < len(comparison.groups):
            raise InputError(f"--label gives two groups of {comparison.task} the same name. Choose different ones.")
    try:
        write_report(runs, comparisons, args.output, look)
    except OSError as error:
        raise InputError(
            f"Cannot write {args.output} or its files: {error.strerror}. Pass another --output."
        ) from error
    for run in runs:
        if run.damage or not run.is_finished or run.notes:
            logger.warning(f"{run.name} is {run.status}.")
    for comparison in comparisons:
        for note in (*comparison.notes, *effects(comparison)):
            logger.info(f"{comparison.task}: {note}")
        for group in comparison.groups:
            for sentence in findings(group):
                logger.warning(f"{group.label} on {comparison.task}: {sentence}")
    logger.info(f"Wrote {args.output} for {len(runs)} run(s), with figures and tables in {files_folder(args.output)}")
