"""rsl_rl's W&B writer, able to continue a run."""

from __future__ import annotations

import os
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

import wandb
from rsl_rl.utils import WandbLogWriter
from torch.utils.tensorboard import SummaryWriter


class ResumingWandbWriter(WandbLogWriter):
    """Logs to the W&B run ``run_id``, or to a new one. W&B drops steps that it already has."""

    def __init__(
        self, log_dir: str, project_name: str, run_id: str | None, name: str | None = None, group: str | None = None
    ) -> None:
        SummaryWriter.__init__(self, log_dir, flush_secs=10)
        self.run = wandb.init(
            project=project_name,
            entity=os.getenv("WANDB_USERNAME"),
            name=os.getenv("WANDB_NAME", name or Path(log_dir).name),
            group=os.getenv("WANDB_RUN_GROUP", group),
            id=run_id,
            resume="allow" if run_id else None,
        )
        self.run.config.update({"log_dir": log_dir}, allow_val_change=True)
        self.logged_videos = {video.name for video in Path(log_dir).rglob("*.mp4")}

    def store_config(self, env_cfg: Any, train_cfg: dict[str, Any]) -> None:
        if hasattr(env_cfg, "to_dict"):
            env_cfg = env_cfg.to_dict()
        elif is_dataclass(env_cfg) and not isinstance(env_cfg, type):
            env_cfg = asdict(env_cfg)
        # A resumed run may have a new budget.
        self.run.config.update({"train_cfg": train_cfg, "env_cfg": env_cfg}, allow_val_change=True)
