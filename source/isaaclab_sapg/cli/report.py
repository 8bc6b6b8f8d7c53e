"""``sapg report``."""

from __future__ import annotations

from pathlib import Path

from isaaclab_sapg.validation import InputError, check_choice, suggest

from .arguments import Parser


def run(argv: list[str]) -> None:
    parser = Parser("report", "Compare runs on one page. Needs no simulator.", "FOLDER ... [options]")
    parser.add_argument("folders", type=Path, nargs="+", help="Run folders, or folders with runs anywhere below.")
    parser.add_argument("--output", type=Path, default=Path("report.html"), help="The page (report.html).")
    parser.add_argument("--metric", help="A leader's metric such as lifted, or any logged tag. By default the task's.")
    parser.add_argument("--evaluated", action="store_true", help="Score runs by 'evaluate' in place of their logs.")
    args = parser.parse(argv)
    if args.overrides:
        raise InputError(f"Unexpected argument '{args.overrides[0]}'. Name all folders together.")
    if args.output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--output must name an .html file, not {args.output}.")

    # These imports take seconds, which --help and a mistyped flag should not wait for.
    from isaaclab_sapg.analysis.evaluations import use_evaluations
    from isaaclab_sapg.analysis.groups import compare
    from isaaclab_sapg.analysis.page import files_folder, write_report
    from isaaclab_sapg.analysis.runs import find_runs

    runs = find_runs(args.folders, args.metric)
    if args.evaluated:
        use_evaluations(runs)
        if args.metric:
            check_choice(
                "With --evaluated, --metric", args.metric, sorted({n for r in runs for n in r.evaluated or ()})
            )
    elif args.metric and not any(run.curve(args.metric).size for run in runs):
        known = {
            tag.removeprefix("Ensemble/leader_") for run in runs for tag, values in run.logs.scalars.items() if values
        }
        raise InputError(f"No run logs '{args.metric}'. {suggest(args.metric, sorted(known))}")
    try:
        write_report(runs, compare(runs, args.metric), args.output)
    except OSError as error:
        raise InputError(
            f"Cannot write {error.filename or args.output}: {error.strerror}. Pass another --output."
        ) from error
    for run in runs:
        if run.damage or not run.is_finished or run.evaluated == {}:
            print(f"[WARNING] {run.name} is {run.status}.")
    print(f"[INFO] Wrote {args.output} for {len(runs)} run(s), with figures and tables in {files_folder(args.output)}")
