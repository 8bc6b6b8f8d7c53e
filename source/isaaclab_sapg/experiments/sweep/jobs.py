"""Runs a sweep's runs on this machine, each in a process of its own."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
from contextlib import nullcontext, suppress
from pathlib import Path

from isaaclab_sapg.core.log import logger
from isaaclab_sapg.runs.folder import explaining_write_errors
from isaaclab_sapg.training import signals

from .file import Run

LOG_FILE = "train.log"
"""Takes a run's console output when several run at once."""

_TRAIN = "import sys; sys.path.insert(0, sys.argv.pop(1)); from isaaclab_sapg.cli import main; sys.exit(main())"


def run_here(runs: list[Run], jobs: int) -> None:
    """A failed run does not stop the others. A signal makes the running ones save, and ends the sweep."""
    waiting, failed = list(runs), []
    active: dict[int, tuple[Run, subprocess.Popen[bytes]]] = {}
    jobs, stop = min(jobs, len(runs)), 0
    with signals.deferred(signal.SIGINT, *signals.SCHEDULER_SIGNALS):
        try:
            while active or (waiting and not stop):
                for slot in range(jobs):
                    if slot not in active and waiting and not stop:
                        run = waiting.pop(0)
                        logger.info(f"Starting {run.folder} ({len(waiting)} more to start)")
                        active[slot] = run, _start(run, slot, jobs)
                time.sleep(0.2)
                if not stop and (stop := signals.pending()):
                    for _, process in active.values():
                        process.send_signal(stop)
                for slot, (run, process) in list(active.items()):
                    if process.poll() is not None:
                        del active[slot]
                        if process.returncode and not stop:
                            failed.append(f"{run.folder} (status {process.returncode})")
        finally:
            for _, process in active.values():
                process.terminate()
    if stop:
        raise signals.exception_for(stop)
    if failed:
        cause = "above" if jobs == 1 else f"in each one's {LOG_FILE}"
        sys.exit(
            f"error: {len(failed)} of {len(runs)} runs did not finish. The cause is {cause}.\n" + "\n".join(failed)
        )
    logger.info(f"All {len(runs)} runs have finished.")


def _start(run: Run, slot: int, jobs: int) -> subprocess.Popen[bytes]:
    """Start the run on its share of the cores, and on one of the GPUs."""
    import torch

    environment = dict(os.environ)
    cores = sorted(os.sched_getaffinity(0))
    own_cores = cores[slot % len(cores) :: jobs]
    if jobs > 1:
        environment["OMP_NUM_THREADS"] = str(len(own_cores))
        if count := torch.cuda.device_count():
            gpus = os.getenv("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
            environment["CUDA_VISIBLE_DEVICES"] = gpus[slot % count]
    source = Path(__file__).parents[2]
    command = [sys.executable, "-c", _TRAIN, str(source), "train", *run.arguments, "--run_dir", str(run.folder)]
    with explaining_write_errors(run.folder):
        run.folder.mkdir(parents=True, exist_ok=True)
        with nullcontext() if jobs == 1 else (run.folder / LOG_FILE).open("ab") as log:
            # In a session of its own, it hears Ctrl-C once: from this process.
            process = subprocess.Popen(command, stdout=log, stderr=log, env=environment, start_new_session=True)
    with suppress(ProcessLookupError):
        os.sched_setaffinity(process.pid, own_cores)
    return process
