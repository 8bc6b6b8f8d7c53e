"""rsl_rl's logger, with the per-policy diagnostics added and one console line per iteration."""

from __future__ import annotations

import contextlib
import io
import math
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import torch
from rsl_rl.utils import WandbLogWriter
from rsl_rl.utils.logger import Logger
from torch.utils.tensorboard import SummaryWriter

from .report import Report

if TYPE_CHECKING:
    from .algorithm import Ensemble

_POLICIES_PER_ITERATION = 8
"""Per-policy curves get a point so often that this many policies are written per iteration."""


class EnsembleLogger(Logger):
    """Writes everything that rsl_rl's logger does."""

    def __init__(self, alg: Ensemble, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._alg = alg
        self._time_before = 0.0

    def init_logging_writer(self) -> None:
        self._time_before = self.tot_time
        super().init_logging_writer()

    def stop_logging_writer(self) -> None:
        if isinstance(self.writer, SummaryWriter):
            self.writer.close()
        super().stop_logging_writer()

    def log(self, it: int, start_it: int, total_it: int, collect_time: float, learn_time: float, **kwargs: Any) -> None:
        if self.writer is None:
            return
        with contextlib.redirect_stdout(io.StringIO()):
            super().log(it, start_it, total_it, collect_time, learn_time, **kwargs)
        report = self._alg.report
        self._write_details(report, it)
        time_left = (self.tot_time - self._time_before) / (it + 1 - start_it) * (total_it - it - 1)
        speed = self.cfg["num_steps_per_env"] * self.num_envs / (collect_time + learn_time)
        print(progress_line(report, it + 1, total_it, speed, time_left), flush=True)

    def _write_details(self, report: Report, it: int) -> None:
        num_policies = self._alg.cfg.num_policies
        if num_policies > 1 and it % math.ceil(num_policies / _POLICIES_PER_ITERATION) == 0:
            for name, means in report.per_policy.items():
                for policy_id, mean in enumerate(means):
                    if not math.isnan(mean):
                        self.writer.add_scalar(f"Policies_{name}/{policy_id:03d}", mean, it)
        picture = None if report.kl_matrix is None else heat_map(report.kl_matrix)
        lineage = "  \n".join(
            f"Generation {birth.generation}: a child of {birth.parent_a} and {birth.parent_b} replaced {birth.child}."
            for birth in report.births
        )
        if isinstance(self.writer, SummaryWriter):
            if picture is not None:
                self.writer.add_tensor("Ensemble/kl_matrix", report.kl_matrix, it)
                self.writer.add_image("Ensemble/kl_heat_map", picture, it, dataformats="HWC")
            if lineage:
                self.writer.add_text("Evolution/lineage", lineage, it)
        if isinstance(self.writer, WandbLogWriter):
            import wandb

            if picture is not None:
                wandb.log({"Ensemble/kl_heat_map": wandb.Image(picture.numpy())}, step=it)
            if lineage and self._alg.evolution:
                rows = self._alg.evolution.lineage
                wandb.log(
                    {"Evolution/lineage": wandb.Table(list(rows[0]._fields), [list(row) for row in rows])}, step=it
                )


def progress_line(report: Report, done: int, total: int, speed: float, seconds_left: float) -> str:
    """Return the console's line for one iteration."""
    results = "  ".join(
        f"{name} {means[0]:.2f}" for name, means in report.per_policy.items() if not math.isnan(means[0])
    )
    return (
        f"iteration {done:>{len(str(total))}}/{total} | {report.scalars['Ensemble/env_steps']:,} steps | {speed:,.0f}/s"
        f" | {timedelta(seconds=round(seconds_left))} left | leader: {results or 'no whole episode yet'}"
    )


def heat_map(matrix: torch.Tensor) -> torch.Tensor:
    """Draw a KL matrix as RGB bytes ``[H, W, 3]``, from dark blue at 0 to yellow at its maximum.

    A white dot in each follower's row marks the policy nearest to it.
    """
    count = len(matrix)
    cell = max(3, 256 // count)
    level = (matrix / matrix.max().clamp(min=1e-12))[..., None]
    low, high = torch.tensor([20.0, 30.0, 90.0]), torch.tensor([250.0, 220.0, 40.0])
    picture = low.lerp(high, level).byte().repeat_interleave(cell, 0).repeat_interleave(cell, 1)
    nearest = matrix.clone().fill_diagonal_(torch.inf).argmin(dim=1)
    dot = slice(cell // 3, cell - cell // 3)
    picture.view(count, cell, count, cell, 3)[torch.arange(1, count), dot, nearest[1:], dot] = 255
    return picture
