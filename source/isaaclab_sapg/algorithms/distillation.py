"""An adapter for rsl_rl's own ``Distillation``: a student imitates a policy of any run, on the student's own states."""

from __future__ import annotations

import io
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any, Literal

import torch
from rsl_rl.algorithms import Distillation
from rsl_rl.env import VecEnv
from rsl_rl.storage import RolloutStorage
from rsl_rl.utils import resolve_obs_groups
from tensordict import TensorDict
from torch import nn

from isaaclab_sapg.algorithms.ensemble.models.building import build_model
from isaaclab_sapg.core.env_hooks import action_clip
from isaaclab_sapg.core.schema import Count, Positive, Whole
from isaaclab_sapg.core.trees import without
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.runs.locating import find_checkpoint, open_checkpoint
from isaaclab_sapg.runs.stored import read_configs

from .convert import learner_class
from .learner import EnvStep, Learner, LearnerCfg, check_one_rank
from .model_cfg import EXTRA_MODEL_KEYS, parse_model
from .report import LEADER


@dataclass
class DistillCfg(LearnerCfg):
    """rsl_rl documents all but the first two keys."""

    teacher: str | None = None
    """A checkpoint file, or a run folder."""
    teacher_policy_id: Whole = 0
    num_learning_epochs: Count = 2
    gradient_length: Count = 4
    learning_rate: Positive = 1e-3
    max_grad_norm: Positive | None = 1.0
    loss_type: Literal["mse", "huber"] = "mse"


class Teacher(nn.Module):
    """A trained policy, as rsl_rl's ``Distillation`` calls it. Its actions are clipped as in the environment."""

    def __init__(self, clip: float | None) -> None:
        super().__init__()
        self.policy: Any = None
        self.clip, self.is_acting = clip, True

    def forward(self, obs: TensorDict) -> torch.Tensor:
        actions = self.policy(obs)
        return actions if self.clip is None else actions.clamp(-self.clip, self.clip)

    def reset(self, dones: torch.Tensor | None = None, hidden_state: None = None) -> None:
        """rsl_rl also rewinds the teacher's memory in the update, where it never runs. That would lose its state."""
        if self.is_acting:
            self.policy.reset(dones)

    def get_hidden_state(self) -> None:
        return None


class Distill(Learner):
    """The student is the config's ``actor``. Checkpoints hold the teacher too, so resuming needs no other run."""

    Cfg = DistillCfg
    family = "distill"
    is_student = True
    extra_model_keys = (*EXTRA_MODEL_KEYS[:-1], "class_name", "rnn_type", "rnn_hidden_dim", "rnn_num_layers")

    def __init__(self, obs: TensorDict, env: VecEnv, cfg: Mapping[str, Any], device: str) -> None:
        super().__init__(obs, env, cfg, device)
        groups = self.config["obs_groups"] = resolve_obs_groups(obs, self.config["obs_groups"], ["actor"])
        self.student = build_model(parse_model(self.config, "actor"), obs, groups, "actor", env.num_actions)
        self.teacher = Teacher(action_clip(env, self.config))
        self._teacher_checkpoint: dict[str, Any] | None = None
        size = env.num_envs, self.config["num_steps_per_env"]
        storage = RolloutStorage("distillation", *size, obs, [env.num_actions], device)
        keys = without(vars(self.cfg), ("class_name", "teacher", "teacher_policy_id"))
        self.distillation = Distillation(self.student, self.teacher, storage, device=device, **keys)

    def parts(self) -> dict[str, Any]:
        return {"actor": self.student, "optimizer": self.distillation.optimizer}

    def sample_actions(self, obs: TensorDict) -> torch.Tensor:
        return self.distillation.act(obs.clone())  # The environment may reuse its buffers.

    def store(self, step: EnvStep) -> None:
        self.distillation.process_env_step(step.obs, step.rewards, step.dones.long(), step.extras)

    def learn(self) -> dict[str, float]:
        self.teacher.is_acting = False
        try:
            return self.distillation.update()
        finally:
            self.teacher.is_acting = True

    def train_mode(self) -> None:
        super().train_mode()
        self.distillation.storage.clear()
        if self.teacher.policy is None:
            self.teacher.policy = self._load_teacher()

    def get_policy(self, policy_id: int = LEADER) -> Any:
        self._checked_id(policy_id)
        return self.student

    def save_state(self) -> dict[str, Any]:
        return super().save_state() | {"teacher": self._teacher_checkpoint}

    def load_state(self, checkpoint: dict[str, Any], wanted: dict[str, bool], strict: bool) -> None:
        super().load_state(checkpoint, wanted, strict)
        if wanted.get("iteration"):
            self._teacher_checkpoint, self.teacher.policy = checkpoint["teacher"], None

    def _load_teacher(self) -> Any:
        """Build the teacher's learner, and take its policy. A new run also takes its stage of the curriculum."""
        is_new = self._teacher_checkpoint is None
        checkpoint = self._teacher_checkpoint = self._teacher_checkpoint or _read_teacher(self.cfg.teacher)
        cfg = checkpoint["config"] | {"num_steps_per_env": 1, "torch_compile_mode": None}
        cls, gpus = learner_class(cfg), [self.device] if torch.device(self.device).type == "cuda" else []
        with torch.random.fork_rng(gpus), redirect_stdout(io.StringIO()):
            teacher = cls.construct_algorithm(
                self.env.get_observations(), self.env, cls.for_inference(cfg), self.device
            )
        teacher.load(checkpoint, {"actor": True, "curriculum": is_new}, strict=True)
        teacher.eval_mode()
        return teacher.get_policy(self.cfg.teacher_policy_id)

    @classmethod
    def adopt(cls, cfg: dict[str, Any], class_name: str) -> dict[str, Any]:
        """The student has the actor's network."""
        return without(cfg, ["critic", "obs_groups.critic"]) | {"algorithm": {"class_name": class_name}}

    @classmethod
    def resolve(cls, cfg: Mapping[str, Any]) -> dict[str, Any]:
        resolved = super().resolve(cfg)
        steps = resolved["algorithm"]["num_learning_epochs"] * resolved["num_steps_per_env"]
        if steps % resolved["algorithm"]["gradient_length"]:
            raise InputError(f"algorithm.gradient_length must divide the {steps} steps of an update, or some are lost.")
        if resolved.get("torch_compile_mode") is not None:
            raise InputError("distill cannot be compiled. Leave torch_compile_mode out.")
        return resolved | {"actor": parse_model(resolved, "actor").as_dict()}

    @classmethod
    def idle_settings(cls, cfg: Mapping[str, Any]) -> dict[tuple[str, ...], str]:
        return {("critic.", "obs_groups.critic", "check_for_nan"): "on distill"}

    @classmethod
    def check_can_train(cls, cfg: Mapping[str, Any], num_envs: int) -> None:
        if cfg["algorithm"]["teacher"] is None:
            raise InputError("distill needs a teacher. Pass --teacher RUN, or set algorithm.teacher.")
        check_one_rank(cfg)


def _read_teacher(path: str) -> dict[str, Any]:
    """Return the teacher's checkpoint with its whole config, and without what only its own training needs."""
    file, checkpoint = open_checkpoint(find_checkpoint(path, None))
    config = read_configs(file.parent).get("agent", {}) | checkpoint["config"]
    if "actor" not in config:
        raise InputError(f"{file} does not say which network it has. Pass a checkpoint in its run folder.")
    config.setdefault("algorithm", {"class_name": "PPO"})
    unused = ["resume", "teacher", *(key for key in checkpoint if key.endswith("optimizer_state_dict"))]
    return without(checkpoint, unused) | {"config": config}
