"""rsl_rl's logger, with the per-policy diagnostics added and one console line per iteration."""

from __future__ import annotations

import contextlib
import copy
import errno
import io
import math
import re
import signal
from collections import deque
from collections.abc import Iterator
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rsl_rl.utils import WandbLogWriter
from rsl_rl.utils.logger import Logger
from torch.utils.tensorboard import SummaryWriter

from isaaclab_sapg.algorithms.learner import Learner, task_rewards
from isaaclab_sapg.algorithms.report import Report
from isaaclab_sapg.core.log import logger
from isaaclab_sapg.runs.folder import STOP_MARKER, mark_logs

from . import signals
from .commits import record_commit
from .console import Console

_WANDB_WRITER = "isaaclab_sapg.training.wandb_writer:ResumingWandbWriter"

_WANDB_KILLED = 255
"""The exit code by which W&B knows Ctrl-C."""

_BUFFERS = {
    "returns": ("rewbuffer", "cur_reward_sum"),
    "lengths": ("lenbuffer", "cur_episode_length"),
    "extrinsic_returns": ("erewbuffer", "cur_ereward_sum"),
    "intrinsic_returns": ("irewbuffer", "cur_ireward_sum"),
}
"""A checkpoint's key, and rsl_rl's names for the last episodes and the running ones. Only RND has the last two."""

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO)

_POLICIES_PER_ITERATION = 8
"""Per-policy curves get a point so often that this many policies are written per iteration."""


class EnsembleLogger(Logger):
    """Writes everything that rsl_rl's logger does."""

    cfg: dict[str, Any]
    writer: Any
    ep_extras: list[dict[str, Any]]
    rewbuffer: deque[float]
    lenbuffer: deque[float]

    def __init__(self, alg: Learner, **kwargs: Any) -> None:
        if "rnd_cfg" not in (cfg := kwargs["cfg"])["algorithm"]:  # rsl_rl 5.4's logger needs the key.
            kwargs["cfg"] = cfg | {"algorithm": cfg["algorithm"] | {"rnd_cfg": None}}
        super().__init__(**kwargs | {"device": "cpu"})  # Where it then keeps the running episodes.
        self.device = kwargs["device"]
        self._waiting: list[tuple[torch.Tensor, dict[str, Any]]] = []
        self._alg = alg
        self._buffers = {key: names for key, names in _BUFFERS.items() if hasattr(self, names[0])}
        self._unlogged = set[str]()
        steps = self.cfg["num_steps_per_env"] * self.num_envs * self.gpu_world_size
        self._console = Console(self.cfg.get("console", "line"), steps)
        self._wandb_id: str | None = None
        self._is_under_way = False
        self._steps_to_settle = 0
        self._in_first_episode = torch.ones(self.num_envs, dtype=torch.bool)

    def init_logging_writer(self) -> None:
        given, choice = self.cfg, copy.copy(self.cfg.get("logger", "tensorboard"))
        if choice == "wandb":
            choice = {"class_name": "WandbLogWriter", "project_name": self.cfg.get("wandb_project")}
        if isinstance(choice, dict) and choice["class_name"] in ("WandbLogWriter", _WANDB_WRITER):
            names = wandb_names(Path(self.log_dir or ""), self.cfg.get("run_name"))
            choice |= {"class_name": _WANDB_WRITER, "run_id": self._wandb_id, **names}
        self.cfg, self.writer = given | {"logger": choice}, None  # rsl_rl 5.4 takes the class's name out of it.
        # A new run fails at once on a wrong setting. One that is under way goes on without its logging service.
        with self._never_fatal("The run's start") if self._is_under_way else contextlib.nullcontext():
            super().init_logging_writer()
        if self.writer is None and self._is_under_way:
            self.cfg["logger"] = "tensorboard"
            super().init_logging_writer()
        self.cfg, self._is_under_way = given, True
        if isinstance(self.writer, WandbLogWriter) and hasattr(self.writer, "run_id"):
            self._wandb_id, self.logger_type = self.writer.run_id, "WandbLogWriter"  # rsl_rl knows W&B by that name.

    def stop_logging_writer(self, has_crashed: bool = False) -> None:
        """Close the logs. W&B also learns whether the run crashed, was stopped by a signal or has finished."""
        if hasattr(self.writer, "exit_code"):
            self.writer.exit_code = self._exit_code(has_crashed)
        try:
            if isinstance(self.writer, SummaryWriter):
                self.writer.close()
        finally:
            with self._never_fatal("The run's end"):
                super().stop_logging_writer()

    def state_dict(self) -> dict[str, Any]:
        """Flush the logs, and return what is needed to continue them from this point."""
        if isinstance(self.writer, SummaryWriter):
            self.writer.flush()
        return {
            "seconds": self.tot_time,
            **{key: list(getattr(self, last)) for key, (last, _) in self._buffers.items()},
            "wandb_id": self._wandb_id,
            "event_files": {} if self.log_dir is None else mark_logs(Path(self.log_dir)),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Continue from :meth:`state_dict`."""
        self.tot_time, self.tot_timesteps, self._wandb_id = state["seconds"], self._alg.env_steps, state["wandb_id"]
        self._is_under_way = True
        # rsl_rl averages all of them once the first has an entry, and some checkpoints lack RND's.
        is_complete = self._buffers.keys() <= state.keys()
        for key, (last, _) in self._buffers.items():
            getattr(self, last).clear()
            getattr(self, last).extend(state[key] if is_complete else ())

    def hold_means(self, max_episode_length: int) -> None:
        """Keep the mean return and length until the running episodes, which were just cut or restarted, have ended."""
        self._catch_up()
        self._steps_to_settle = max_episode_length - 1
        self._in_first_episode = torch.ones_like(self._in_first_episode)
        for _, running in self._buffers.values():
            setattr(self, running, torch.zeros(self.num_envs))

    def process_env_step(
        self, rewards: torch.Tensor, dones: torch.Tensor, extras: Any, intrinsic_rewards: torch.Tensor | None = None
    ) -> None:
        """Keep the step for :meth:`log`. rsl_rl's logger would read from the device three times here."""
        if self.writer is not None:
            is_scored = torch.as_tensor(extras.get("is_scored", torch.ones_like(dones)), device=dones.device)
            columns = task_rewards(rewards.view(-1), extras), dones, is_scored, intrinsic_rewards
            step = torch.stack([x.view(-1) for x in columns if x is not None])
            self._waiting.append((step, {key: extras[key] for key in ("episode", "log") if key in extras}))

    @torch.inference_mode()
    def _catch_up(self) -> None:
        waiting, self._waiting = self._waiting, []
        for step, extras in waiting:
            rewards, dones, is_scored, *intrinsic_rewards = step.cpu()
            self._count_step(rewards, dones * is_scored, extras, *intrinsic_rewards)
            for _, running in self._buffers.values():  # An episode that is not scored leaves no trace.
                getattr(self, running).masked_fill_(dones != 0, 0)
            self._in_first_episode = self._in_first_episode & (dones == 0)

    def _count_step(self, rewards: torch.Tensor, dones: torch.Tensor, *rest: Any) -> None:
        if self._steps_to_settle <= 0:
            super().process_env_step(rewards, dones, *rest)
            return
        # The first episodes to end after a restart are partial or unusually short, so the old means stand.
        before = {last: getattr(self, last).copy() for last, _ in self._buffers.values()}
        super().process_env_step(rewards, dones, *rest)
        for name, means in before.items():
            setattr(self, name, means)
        self._in_first_episode = self._in_first_episode & (dones.view(-1) == 0)
        self._steps_to_settle = self._steps_to_settle - 1 if self._in_first_episode.any() else 0

    def log(self, it: int, start_it: int, total_it: int, collect_time: float, learn_time: float, **kwargs: Any) -> None:
        if self.writer is None:
            return
        self._catch_up()
        report = self._alg.report
        self.ep_extras = [{key: x for key, x in log.items() if self._is_number(key, x)} for log in self.ep_extras]
        with self._never_fatal("The curves"), contextlib.redirect_stdout(io.StringIO()) as table:
            super().log(it, start_it, total_it, collect_time, learn_time, **kwargs)
        with self._never_fatal("The policies' curves"):
            self._write_details(report, it)
        self.ep_extras.clear()
        seconds, noise = collect_time + learn_time, kwargs["action_std"].mean().item()
        self._console.show(table.getvalue(), report, it + 1, total_it, seconds, self.lenbuffer, noise)

    def save_model(self, path: str, it: int) -> None:
        with self._never_fatal("The checkpoint's upload"):
            super().save_model(path, it)

    def _exit_code(self, has_crashed: bool) -> int:
        if not has_crashed and not Path(self.log_dir, STOP_MARKER).exists():
            return 0
        if signals.pending() == signal.SIGINT:
            return _WANDB_KILLED
        return 1 if has_crashed else signals.STOPPED

    def _store_code_state(self) -> list[str]:
        """rsl_rl would store and upload each repository's diff, which can hold a key."""
        files: list[str] = []
        if self.log_dir is not None and not self.disable_logs:
            for path in self.git_status_repos:
                with self._never_fatal("The git commit"):
                    files += map(str, record_commit(path, Path(self.log_dir, "git")))
        return files

    @contextlib.contextmanager
    def _never_fatal(self, what: str) -> Iterator[None]:
        """A log must not stop a run. A disk that cannot be written does, because checkpoints go there too."""
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
                raise
            self._warn_once(what, f"{type(error).__name__}: {error}")

    def _is_number(self, key: Any, value: Any) -> bool:
        if isinstance(key, str) and (isinstance(value, Real) or (torch.is_tensor(value) and value.dim() < 2)):
            return True
        if isinstance(key, str) and isinstance(value, np.ndarray | np.bool_) and value.dtype.kind in "biuf":
            return True
        self._warn_once(f"extras['log'][{key!r}]", "it is not a number or a vector under a name")
        return False

    def _warn_once(self, what: str, cause: str) -> None:
        if what not in self._unlogged:
            self._unlogged.add(what)
            logger.warning(f"{what} could not be logged ({cause}). Training goes on.")

    def _write_details(self, report: Report, it: int) -> None:
        num_policies = self._alg.num_policies
        if num_policies > 1 and it % math.ceil(num_policies / _POLICIES_PER_ITERATION) == 0:
            for name, means in (report.per_policy | report.details).items():
                for policy_id, mean in enumerate(means):
                    if not math.isnan(mean):
                        self.writer.add_scalar(f"Policies_{name}/{policy_id:03d}", mean, it)
        picture = None if report.kl_matrix is None else heat_map(report.kl_matrix)
        births = report.births
        lineage = "  \n".join(
            f"Generation {birth.generation}: a child of {birth.parent_a} and {birth.parent_b} replaced {birth.child}."
            for birth in births
            if birth.iteration == it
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
            if lineage:
                wandb.log(
                    {"Evolution/lineage": wandb.Table(list(births[0]._fields), [list(row) for row in births])}, step=it
                )


def wandb_names(folder: Path, run_name: str | None) -> dict[str, str | None]:
    """Return a run's name and group. A sweep's folders are ``<task>/<variant>/seed_<n>``, and its seeds one group."""
    folder = folder.resolve()
    group = "/".join(folder.parts[-3:-1]) if re.fullmatch(r"seed_\d+", folder.name) else None
    name = f"{group}/{folder.name}" if group else folder.name
    return {"name": name if (run_name or "") in name else f"{name}_{run_name}", "group": group}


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
