"""rsl_rl's on-policy runner, with exact resume, signals, CPU process groups and access to every policy."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

from isaaclab_sapg import distributed
from isaaclab_sapg.baselines.stock import Stock
from isaaclab_sapg.ensemble.algorithm import Ensemble
from isaaclab_sapg.ensemble.config.convert import is_ensemble, runner_counts, with_builtin_containers
from isaaclab_sapg.ensemble.interface import (
    check_groups_exist,
    check_observations,
    per_environment,
    warn_of_unread_groups,
)
from isaaclab_sapg.ensemble.learner import Learner
from isaaclab_sapg.ensemble.state.formats import ASSIGNED, EVERYTHING
from isaaclab_sapg.ensemble.storage.transitions import LEADER
from isaaclab_sapg.runs.checkpoints import read_checkpoint, write_checkpoint
from isaaclab_sapg.runs.folder import PID, checkpoint_path, explaining_write_errors, locked
from isaaclab_sapg.runs.history import History
from isaaclab_sapg.validation import InputError, as_type, check_range

from . import exports, signals
from .keeper import Keeper
from .logger import EnsembleLogger
from .metadata import action_clip, policy_metadata
from .resume import keep_former_defaults, load_rank_state, rank_state, reopen


class Runner(OnPolicyRunner):
    """Trains, saves and exports an ensemble, or rsl_rl's own PPO."""

    alg: Learner
    _rank_states: list[dict[str, Any]] | None = None
    """Of all ranks, while :meth:`learn` saves."""

    def __init__(self, env: VecEnv, train_cfg: dict[str, Any], log_dir: str | None = None, device: str = "cpu") -> None:
        log_dir = None if log_dir is None else str(log_dir)
        cfg = {**train_cfg, **runner_counts(train_cfg, is_saved=log_dir is not None)}
        cfg = with_builtin_containers(cfg | {"obs_groups": cfg.get("obs_groups") or {}})  # rsl_rl writes into them.
        if not is_ensemble(cfg):
            check_observations(obs := env.get_observations())
            check_groups_exist(obs, cfg["obs_groups"])
        super().__init__(env, cfg, log_dir, str(device))
        if not isinstance(self.alg, Learner):
            warn_of_unread_groups(self.alg.storage.observations, self.cfg["obs_groups"])
            self.alg = Stock(self.alg, env, self.cfg, self.device)
        self._use_folder(log_dir)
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

    @property
    def current_learning_iteration(self) -> int:
        """The number of the last iteration. As in rsl_rl, assigning to it gives the next one that number."""
        return self._iteration

    @current_learning_iteration.setter
    def current_learning_iteration(self, iteration: int) -> None:
        self._iteration = as_type("current_learning_iteration", iteration, int)
        check_range("current_learning_iteration", self._iteration, least=0)
        if isinstance(self.alg, Learner):
            self.alg.iteration = self._iteration

    def learn(self, num_learning_iterations: int, init_at_random_ep_len: bool = False) -> None:
        """Train for this many more iterations, numbered on from the last complete one.

        Checkpoints in ``log_dir`` that this run does not continue move to a subfolder first.
        With a ``log_dir``, a signal to any rank ends the iteration and saves the run. SIGTERM and SIGUSR1 then raise
        ``SystemExit(75)``, and Ctrl-C raises ``KeyboardInterrupt``.
        """
        check_range("num_learning_iterations", num_learning_iterations, least=1)
        self.alg.use_env(self.env)
        if self.logger.log_dir != self._log_dir:
            self.cfg.update(runner_counts(self.cfg, is_saved=self.logger.log_dir is not None))
            self._use_folder(self.logger.log_dir)
        if init_at_random_ep_len:
            lengths, longest = self.env.episode_length_buf, self._longest_episode()
            self.env.episode_length_buf = torch.randint_like(lengths, high=longest)
            if self.alg.iteration:
                self.logger.hold_means(longest)
        self.alg.train_mode()
        self.alg.broadcast_parameters()
        is_saved = distributed.gathered(self._folder is not None)[0]
        obs = self.env.get_observations().to(self.device)
        start, end = self.alg.iteration, self.alg.iteration + num_learning_iterations
        with signals.deferred(*(signal.SIGINT, *signals.SCHEDULER_SIGNALS) * is_saved), self._writing() as keeper:
            for iteration in range(start, end):
                obs = self._iterate(obs, start, end)
                is_last = iteration == end - 1
                stop = 0 if is_last else max(distributed.gathered(signals.pending()))
                if keeper:
                    keeper.consider()
                if is_saved and (stop or is_last or iteration % self.cfg["save_interval"] == 0):
                    self._save_numbered(keeper, bool(stop))
                if stop:
                    break
        distributed.gathered(None)  # torchrun ends all ranks once one has exited, so none may leave before the save.
        if stop:
            raise signals.exception_for(stop)

    def resume(self) -> int:
        """Continue the run in ``log_dir`` from its newest sound checkpoint. Return how many iterations are complete.

        That is 0 if there is no checkpoint yet. Logs of later iterations are set aside, and episodes restart.
        """
        checkpoint = distributed.on_first(partial(reopen, self._folder, self.alg, self.cfg))
        if checkpoint is not None:
            keep_former_defaults(self.alg, checkpoint, self.cfg)  # The first rank has already.
            state = checkpoint["resume"]["ranks"][self.gpu_global_rank]
            if type(self).load is not Runner.load and self._log_dir:  # It restores what its save() added.
                self.load(str(checkpoint_path(Path(self._log_dir), checkpoint["iter"])))
            own = {"curriculum": state["curriculum"], "isaac_lab": {}}  # Isaac Lab's follows the random state.
            self.alg.load(checkpoint | own, EVERYTHING | {ASSIGNED: True}, strict=True)
            load_rank_state(self.alg, self.env, state)
            self.logger.load_state_dict(checkpoint["resume"]["log"])
            self.logger.hold_means(self._longest_episode())
            if self._history:
                self._history.resumed(checkpoint)
            self._iteration = checkpoint["iter"]
        return self.alg.iteration

    def save(self, path: str, infos: dict[str, Any] | None = None) -> None:
        """Write a checkpoint atomically. ``infos`` may hold tensors and plain values."""
        states = self._rank_states  # One rank may call this alone, and so cannot gather them.
        if states is None and not self.is_distributed:
            states = [rank_state(self.alg, self.env)]
        file, history = Path(path).resolve(), self._history
        if history and file.parent == history.folder.resolve():
            history.claim(file, self.alg.iteration)
        else:
            history = None
        checkpoint = self._checkpoint(states) | {"infos": infos}
        write_checkpoint(checkpoint, file)
        if history:
            history.wrote(file, checkpoint)
        self.logger.save_model(path, self.current_learning_iteration)

    def load(
        self, path: str, load_cfg: dict[str, bool] | None = None, strict: bool = True, map_location: str | None = None
    ) -> dict[str, Any] | None:
        """Restore a checkpoint from any device without running code from it, and return its ``infos``.

        An ensemble starts all its policies from a checkpoint of rsl_rl's own PPO.
        """
        checkpoint = read_checkpoint(path)
        if self.alg.load(checkpoint, load_cfg, strict):
            self._iteration = checkpoint["iter"]
            if self._history:
                self._history.loaded(Path(path), checkpoint)
        return checkpoint["infos"]

    def get_inference_policy(self, device: str | None = None, policy_id: int = LEADER) -> Any:
        """Return one policy, the leader by default, as a model of the actor's class with a fresh recurrent state."""
        self.alg.eval_mode()
        return self.alg.get_policy(policy_id).to(device)

    def export_policy_to_jit(self, path: str, filename: str = "policy.pt", policy_id: int = LEADER) -> None:
        """Write one policy as TorchScript."""
        exports.write_jit(self.alg.get_policy(policy_id), Path(path, filename), action_clip(self.env, self.cfg))

    def export_policy_to_onnx(
        self, path: str, filename: str = "policy.onnx", verbose: bool = False, policy_id: int = LEADER
    ) -> None:
        """Write one policy as one ONNX file, with what the environment tells of its joints, inputs and outputs."""
        groups = getattr(self.alg, "obs_groups", self.cfg["obs_groups"])["actor"]
        metadata = policy_metadata(self.env, self.cfg, groups)
        exports.write_onnx(self.alg.get_policy(policy_id), Path(path, filename), metadata, verbose)

    def export_policy_to_rsl_rl(self, path: str, filename: str = "policy_rsl_rl.pt", policy_id: int = LEADER) -> None:
        """Write one policy and its value function as a checkpoint that rsl_rl loads without this package."""
        checkpoint = self.alg.save_as_stock(policy_id)
        checkpoint["infos"]["clip_actions"] = action_clip(self.env, self.cfg)
        exports.write_stock(checkpoint | {"iter": 0}, Path(path, filename))

    def _save_numbered(self, keeper: Keeper | None, stopping: bool) -> None:
        """Every rank takes part. The first writes through :meth:`save`, which a subclass may extend."""
        self._rank_states = distributed.gathered(rank_state(self.alg, self.env))
        try:
            if keeper:
                with explaining_write_errors(self._folder):
                    keeper.save(self.current_learning_iteration, stopping, self.save)
        finally:
            self._rank_states = None

    def _use_folder(self, log_dir: str | None) -> None:
        self._log_dir = log_dir
        self._folder = Path(log_dir) if log_dir is not None and self.gpu_global_rank == 0 else None
        """The run folder, on the rank that writes it."""
        self._history = None if self._folder is None else History(self._folder)

    def _longest_episode(self) -> int:
        return int(torch.as_tensor(self.env.max_episode_length).max())

    def _configure_multi_gpu(self) -> None:
        """rsl_rl insists on NCCL, and on making the group itself."""
        distributed.join(self.device)
        self.gpu_world_size, self.gpu_global_rank = distributed.world_size(), distributed.rank()
        self.gpu_local_rank = int(os.getenv("LOCAL_RANK", "0"))
        self.is_distributed = self.gpu_world_size > 1
        ranks = {key: getattr(self, f"gpu_{key}") for key in ("global_rank", "local_rank", "world_size")}
        self.cfg["multi_gpu"] = ranks if self.is_distributed else None

    def _iterate(self, obs: TensorDict, start: int, end: int) -> TensorDict:
        """Collect, update and log once. Return the next observation."""
        alg, began = self.alg, time.perf_counter()
        self._iteration = iteration = alg.iteration
        with torch.inference_mode():
            for _ in range(self.cfg["num_steps_per_env"]):
                obs, rewards, dones, extras = self.env.step(alg.act(obs).to(self.env.device))
                check_observations(obs)
                obs = obs.to(self.device)
                rewards = per_environment("rewards", rewards, self.env.num_envs).to(self.device, torch.float32)
                dones = per_environment("dones", dones, self.env.num_envs).to(self.device)
                alg.process_env_step(obs, rewards, dones, extras)
                self.logger.process_env_step(rewards, dones, extras, alg.intrinsic_rewards if alg.rnd else None)
            collected = time.perf_counter()
            alg.compute_returns(obs)
        losses = alg.update()
        times = collected - began, time.perf_counter() - collected
        std = alg.get_policy().output_std
        with explaining_write_errors(self._folder):
            self.logger.log(
                iteration,
                start,
                end,
                *times,
                loss_dict=losses,
                learning_rate=alg.learning_rate,
                action_std=std,
                rnd_weight=alg.rnd.weight if alg.rnd else None,
            )
        return obs

    @contextmanager
    def _writing(self) -> Iterator[Keeper | None]:
        """Open the run folder and its logs on the rank that writes them."""
        if self._folder is None or self._history is None:
            yield None
            return
        with locked(self._folder):
            with explaining_write_errors(self._folder):
                keeper = Keeper(self.alg, self.env, self._history, self.cfg.get("keep_last"))
                self.logger.init_logging_writer()
            has_crashed = True
            try:
                yield keeper
                has_crashed = False
            finally:
                with suppress(OSError):  # A writer that met a full disk fails again, and that is reported already.
                    self.logger.stop_logging_writer(has_crashed)
            (self._folder / PID).unlink(missing_ok=True)

    def _checkpoint(self, rank_states: list[dict[str, Any]] | None) -> dict[str, Any]:
        checkpoint = {**self.alg.save(), "iter": self.current_learning_iteration, "infos": None}
        if rank_states is not None:
            sizes = {"num_envs": self.env.num_envs, "num_steps_per_env": self.cfg["num_steps_per_env"]}
            checkpoint["resume"] = {**sizes, "ranks": rank_states, "log": self.logger.state_dict()}
        return checkpoint


class EnsembleRunner(Runner):
    """Trains, saves and exports an ensemble. ``train_cfg`` comes from :func:`~isaaclab_sapg.to_ensemble`."""

    alg: Ensemble

    def __init__(self, env: VecEnv, train_cfg: dict[str, Any], log_dir: str | None = None, device: str = "cpu") -> None:
        if not is_ensemble(train_cfg):
            raise InputError("EnsembleRunner needs an ensemble's config. Pass to_ensemble(cfg) instead of cfg.")
        super().__init__(env, train_cfg, log_dir, device)
