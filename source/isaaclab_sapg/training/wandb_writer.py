"""rsl_rl's W&B writer, able to continue a run and to outlast a failure of the service."""

from __future__ import annotations

import os
import secrets
import time
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

import wandb
from rsl_rl.utils import WandbLogWriter
from torch.utils.tensorboard import SummaryWriter

from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.runs.credentials import without_credentials

from .signals import STOPPED

_DEFAULTS = {
    # [s]. Together they fit into a Slurm job's warning.
    "init_timeout": 60.0,
    "finish_timeout": 60.0,
    # W&B would upload the git diff, the remote's address and the command line. Each can hold a key.
    "save_code": False,
    "disable_git": True,
    "x_disable_meta": True,
}
"""W&B's own variables, such as WANDB_FINISH_TIMEOUT, replace these."""


class ResumingWandbWriter(WandbLogWriter):
    """Logs to the W&B run ``run_id``, or to a new one. W&B drops steps that it already has."""

    def __init__(
        self, log_dir: str, project_name: str, run_id: str | None, name: str | None = None, group: str | None = None
    ) -> None:
        self.run, self.run_id = _start(
            run_id,
            project=project_name,
            entity=os.getenv("WANDB_USERNAME"),
            name=os.getenv("WANDB_NAME", name or Path(log_dir).name),
            group=os.getenv("WANDB_RUN_GROUP", group),
        )
        SummaryWriter.__init__(self, log_dir, flush_secs=10)
        self.run.config.update({"log_dir": log_dir}, allow_val_change=True)
        self.logged_videos = {video.name for video in Path(log_dir).rglob("*.mp4")}
        self.exit_code = 0
        """What :meth:`stop` tells W&B."""
        self._has_failed = False

    def add_scalar(
        self, tag: str, scalar_value: Any, global_step: int | None = None, *args: Any, **kwargs: Any
    ) -> None:
        """Write to TensorBoard's file, and to W&B for as long as its process lives."""
        SummaryWriter.add_scalar(self, tag, scalar_value, global_step, *args, **kwargs)
        if not self._has_failed:
            try:
                self.run.log({tag: scalar_value}, step=global_step)
            except Exception as error:
                self._has_failed = True
                logger.warning(f"W&B has failed ({error!r}). The curves go on in TensorBoard's file.")

    def store_config(self, env_cfg: Any, train_cfg: dict[str, Any]) -> None:
        if hasattr(env_cfg, "to_dict"):
            env_cfg = env_cfg.to_dict()
        elif is_dataclass(env_cfg) and not isinstance(env_cfg, type):
            env_cfg = asdict(env_cfg)
        config = without_credentials({"train_cfg": train_cfg, "env_cfg": env_cfg})
        self.run.config.update(config, allow_val_change=True)  # A resumed run may have a new budget.

    def stop(self) -> None:
        """End the W&B run as finished, preempted or failed."""
        if self.exit_code == STOPPED:
            self.run.mark_preempting()
        self.run.finish(self.exit_code)


def _start(run_id: str | None, **options: Any) -> tuple[Any, str | None]:
    """Return the W&B run, and the ID that the next start continues. In an outage, it is a separate offline run."""
    settings: dict[str, Any] = {
        key: value
        for key, value in _DEFAULTS.items()
        if key in wandb.Settings.model_fields and f"WANDB_{key.upper()}" not in os.environ
    }
    deadline = time.monotonic() + float(os.getenv("WANDB_INIT_TIMEOUT", _DEFAULTS["init_timeout"]))
    try:
        run = wandb.init(settings=wandb.Settings(**settings), id=run_id, resume="allow" if run_id else None, **options)
    except wandb.Error as error:
        # A wrong key and an outage raise the same class, but W&B retries only the outage, until its time is up.
        if run_id is None and time.monotonic() < deadline:
            raise InputError(
                f"W&B refused the run: {error}. Check WANDB_API_KEY and the project, or set WANDB_MODE=offline."
            ) from error
        # The failed attempt still holds its ID.
        run = wandb.init(settings=wandb.Settings(**settings), id=secrets.token_hex(4), mode="offline", **options)
        cause = str(error).partition("\n")[0]
        logger.warning(
            f"W&B cannot be reached ({cause}). Training goes on. To upload its curves later, run:"
            f" wandb sync {Path(run.dir).parent}"
        )
        return run, run_id
    return run, run.id
