"""``sapg sweep``."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.experiments.sweep.file import Run, read_runs
from isaaclab_sapg.experiments.sweep.jobs import run_here
from isaaclab_sapg.runs.folder import checkpoint_path, checkpoints, is_locked
from isaaclab_sapg.runs.stored import read_manifest, read_settings

from . import train
from .arguments import Parser, count

_SUBMIT_SCRIPT = Path(__file__).resolve().parents[3] / "docker" / "cluster" / "submit.sh"
"""Where a clone has it. An installed package has none."""


def make_parser() -> Parser:
    parser = Parser(
        "sweep", "Run the runs of an experiment file that have not finished.", "FILE [options] [KEY=VALUE ...]"
    )
    parser.add_argument("file", type=Path, help="An experiment file, such as config/small.yaml.")
    parser.add_argument("--output", type=Path, help="The folder for the runs (logs/sweeps/<the file's name>).")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=count, default=1, help="How many runs share this machine at once (1).")
    where.add_argument("--slurm", action="store_true", help="Submit the runs as a Slurm array.")
    parser.add_argument("--submit_script", type=Path, help="For --slurm: a clone's submit.sh.")
    parser.add_argument("--dry_run", action="store_true", help="Check and list the runs, and start none.")
    return parser


def parse(argv: list[str]) -> argparse.Namespace:
    args = make_parser().parse(argv)
    if args.submit_script and not args.slurm:
        raise InputError("--submit_script has no effect without --slurm. Add --slurm.")
    args.submit_script = args.submit_script or _SUBMIT_SCRIPT
    if args.slurm and not args.submit_script.is_file():
        raise InputError("--slurm needs docker/cluster/submit.sh from a clone. Name it with --submit_script.")
    return args


def run(argv: list[str]) -> None:
    args = parse(argv)
    output = (args.output or Path("logs", "sweeps", args.file.stem)).resolve()
    runs = [Run(output / run.folder, run.arguments) for run in read_runs(args.file, args.overrides)]
    _check(runs, args.file, output, runs_here=not (args.dry_run or args.slurm))
    states = [_state(run) for run in runs]
    due = [run for run, state in zip(runs, states, strict=True) if state in ("new", "unfinished")]
    if args.dry_run:
        for run, state in zip(runs, states, strict=True):
            print(f"{state:<11}sapg train {shlex.join([*run.arguments, '--run_dir', str(run.folder)])}")
    counts = f"{states.count('finished')} finished, {states.count('running')} running, {len(due)} to do"
    logger.info(f"{len(runs)} runs in {output}: {counts}.")
    if args.dry_run or not due:
        return
    if args.slurm:
        _submit(due, args.submit_script)
    else:
        run_here(due, args.jobs)


def _check(runs: list[Run], file: Path, output: Path, runs_here: bool) -> None:
    """Build every run's configs. Runs that go elsewhere may ask for a GPU that this machine lacks."""
    requests = []
    for run in runs:
        with _blaming(file, run.folder.relative_to(output)):
            requests.append(train.parse([*run.arguments, "--run_dir", str(run.folder)]))

    # These imports take seconds, which a mistake in the file's own keys should not wait for.
    from isaaclab_sapg.config.memory import check_memory
    from isaaclab_sapg.core.devices import HAS_GPU
    from isaaclab_sapg.training.train import experiment_of
    from isaaclab_sapg.training.warm_start import WarmStart

    checked = set()
    for run, args in zip(runs, requests, strict=True):
        if run.folder.parent in checked and not checkpoints(run.folder):  # Only its seed is new.
            continue
        with _blaming(file, run.folder.relative_to(output)):
            is_remote_gpu = not runs_here and re.fullmatch(r"cuda(:\d+)?", args.device or "cuda")
            # A login node's own card need not work, so without a working one the CPU is named.
            device = (None if HAS_GPU else "cpu") if is_remote_gpu else args.device
            experiment = experiment_of(args, device, world_size=1)
            if source := train.find_source(args):
                WarmStart(source, experiment)
            if runs_here and not args.ignore_memory:
                check_memory(experiment)
        checked.add(run.folder.parent)


@contextmanager
def _blaming(file: Path, run: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}, run {run}: {error}") from error


def _state(run: Run) -> str:
    """A run has finished if it was last started with these very arguments, and its last checkpoint is sound."""
    from isaaclab_sapg.runs.checkpoints import read_checkpoint

    if is_locked(run.folder):
        return "running"
    if not checkpoints(run.folder):
        return "new"
    args = train.parse(run.arguments)
    try:
        manifest = read_manifest(run.folder)
        last = checkpoint_path(run.folder, read_settings(run.folder).get("agent.max_iterations", 0) - 1)
        if manifest and manifest.request == args.request and last.exists() and read_checkpoint(last):
            return "finished"
    except InputError:
        pass  # ``train`` deals with a damaged file, or explains why it cannot.
    return "unfinished"


def _submit(runs: list[Run], script: Path) -> None:
    """Hand the script one file per run: its folder and its arguments, each ended by a NUL so that they stay text."""
    with tempfile.TemporaryDirectory() as scratch:
        for index, run in enumerate(runs):
            words = (str(run.folder), *run.arguments)
            Path(scratch, str(index)).write_bytes(b"".join(os.fsencode(word) + b"\0" for word in words))
        if status := subprocess.run(["bash", script.resolve(), "--runs", scratch], check=False).returncode:
            raise SystemExit(status)
