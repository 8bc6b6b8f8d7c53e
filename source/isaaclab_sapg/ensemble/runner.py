"""rsl_rl's on-policy runner, with safe checkpoints and access to every policy."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from rsl_rl.utils import resolve_callable

from isaaclab_sapg.validation import InputError, check_range

from .algorithm import Ensemble
from .checkpoint import read_checkpoint, write_checkpoint
from .logger import EnsembleLogger
from .policy import Policy
from .storage import LEADER


class EnsembleRunner(OnPolicyRunner):
    """Trains, saves and exports an ensemble. ``train_cfg`` comes from :func:`~isaaclab_sapg.to_ensemble`."""

    alg: Ensemble

    def __init__(self, env: VecEnv, train_cfg: dict[str, Any], log_dir: str | None = None, device: str = "cpu") -> None:
        algorithm = resolve_callable(train_cfg["algorithm"].get("class_name", "PPO"))
        if not (isinstance(algorithm, type) and issubclass(algorithm, Ensemble)):
            raise InputError("EnsembleRunner needs an ensemble's config. Pass to_ensemble(cfg) instead of cfg.")
        log_dir = None if log_dir is None else str(log_dir)
        super().__init__(env, {**train_cfg, "check_for_nan": False}, log_dir, str(device))
        self.logger = EnsembleLogger(
            self.alg,
            log_dir=log_dir,
            cfg=self.cfg,
            env_cfg=env.cfg,
            num_envs=env.num_envs,
            is_distributed=self.is_distributed,
            gpu_world_size=self.gpu_world_size,
            gpu_global_rank=self.gpu_global_rank,
            device=self.device,
        )

    def learn(self, num_learning_iterations: int, init_at_random_ep_len: bool = False) -> None:
        """Train for this many more iterations, numbered on from the last complete one."""
        check_range("num_learning_iterations", num_learning_iterations, least=1)
        self.current_learning_iteration = self.alg.iteration
        super().learn(num_learning_iterations, init_at_random_ep_len)

    def save(self, path: str, infos: dict[str, Any] | None = None) -> None:
        """Write a checkpoint atomically. ``infos`` may hold tensors and plain values."""
        write_checkpoint({**self.alg.save(), "iter": self.current_learning_iteration, "infos": infos}, path)
        self.logger.save_model(path, self.current_learning_iteration)

    def load(
        self, path: str, load_cfg: dict[str, bool] | None = None, strict: bool = True, map_location: str | None = None
    ) -> dict[str, Any] | None:
        """Restore a checkpoint from any device without running code from it, and return its ``infos``."""
        checkpoint = read_checkpoint(path)
        if self.alg.load(checkpoint, load_cfg, strict):
            self.current_learning_iteration = checkpoint["iter"]
        return checkpoint["infos"]

    def get_inference_policy(self, device: str | None = None, policy_id: int = LEADER) -> Policy:
        """Return one policy, the leader by default, with a fresh recurrent state."""
        self.alg.eval_mode()
        return self.alg.get_policy(policy_id).to(device)

    def export_policy_to_jit(self, path: str, filename: str = "policy.pt", policy_id: int = LEADER) -> None:
        """Write one policy as TorchScript."""
        with self._exporting(policy_id):
            super().export_policy_to_jit(path, filename)

    def export_policy_to_onnx(
        self, path: str, filename: str = "policy.onnx", verbose: bool = False, policy_id: int = LEADER
    ) -> None:
        """Write one policy as ONNX."""
        with self._exporting(policy_id):
            super().export_policy_to_onnx(path, filename, verbose)

    @contextmanager
    def _exporting(self, policy_id: int) -> Iterator[None]:
        """rsl_rl's exporters ask the algorithm for its policy with no argument."""
        self.alg.get_policy = partial(self.alg.get_policy, policy_id)  # type: ignore[method-assign]
        try:
            yield
        finally:
            del self.alg.get_policy
