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

from isaaclab_sapg.algorithms.convert import learner_class
from isaaclab_sapg.algorithms.env_checks import check_observations
from isaaclab_sapg.algorithms.learner import ASSIGNED, EVERYTHING, Learner, per_environment
from isaaclab_sapg.algorithms.report import LEADER
from isaaclab_sapg.core import distributed
from isaaclab_sapg.core.env_hooks import action_clip
from isaaclab_sapg.core.plain import with_builtin_containers
from isaaclab_sapg.core.schema import as_type
from isaaclab_sapg.core.validation import InputError, check_range
from isaaclab_sapg.runs.checkpoints import read_checkpoint, write_checkpoint
from isaaclab_sapg.runs.folder import PID, checkpoint_path, explaining_write_errors, locked
from isaaclab_sapg.runs.history import History

from . import exports, signals
from .checkpoint_manager import CheckpointManager
from .logger import EnsembleLogger
from .metadata import policy_metadata
from .resume import load_rank_state, load_replay, rank_state, reopen, with_stored


class EnsembleRunner(OnPolicyRunner):
    """Trains, saves and exports any registered algorithm. ``train_cfg`` comes from :func:`to_ensemble`."""

    alg: Learner
    _rank_states: list[dict[str, Any]] | None = None
    """Of all ranks, while :meth:`learn` saves."""

    def __init__(self, env: VecEnv, train_cfg: dict[str, Any], log_dir: str | None = None, device: str = "cpu") -> None:
        # rsl_rl's constructor is not called: it would build its PPO without the adapter, and a logger of its own.
        if "algo" not in train_cfg:
            raise InputError("The config names no algo, such as sapg. Pass to_ensemble(cfg) instead of cfg.")
        self.env, self.device, self._given_cfg = env, str(device), with_builtin_containers(train_cfg)
        self.cfg = dict(self._given_cfg)
        self._configure_multi_gpu()
        self._use_folder(None if log_dir is None else str(log_dir))
        self._build(self.cfg)
        self._iteration = 0

    def _build(self, cfg: dict[str, Any]) -> None:
        self.alg = learner_class(cfg).construct_algorithm(self.env.get_observations(), self.env, cfg, self.device)
        self.cfg = self.alg.config
        self.logger = EnsembleLogger(
            self.alg,
            log_dir=self._log_dir,
            cfg=self.cfg,
            env_cfg=self.env.cfg,
            num_envs=self.env.num_envs,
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
        stoppers = (signal.SIGINT, *signals.SCHEDULER_SIGNALS) if is_saved else ()
        with signals.deferred(*stoppers), self._writing() as manager:
            for iteration in range(start, end):
                obs = self._iterate(obs, start, end)
                is_last = iteration == end - 1
                stop = 0 if is_last else max(distributed.gathered(signals.pending()))
                if manager:
                    manager.remember_if_best()
                if is_saved and (stop or is_last or iteration % self.cfg["save_interval"] == 0):
                    self._save_numbered(manager, bool(stop))
                if stop:
                    break
        distributed.gathered(None)  # torchrun ends all ranks once one has exited, so none may leave before the save.
        if stop:
            raise signals.exception_for(stop)

    def resume(self) -> int:
        """Continue the run in ``log_dir`` from its newest sound checkpoint. Return how many iterations are complete.

        That is 0 if there is no checkpoint yet. Logs of later iterations are set aside, and episodes restart. The run
        keeps its stored value of each setting that the config leaves to a default, for which ``alg`` is built anew.
        """
        if reopened := distributed.on_first(partial(reopen, self._folder, self.alg, self._given_cfg)):
            checkpoint, stored_settings = reopened
            if stored_settings:
                self._build(with_stored(self.cfg, stored_settings))
            state = checkpoint["resume"]["ranks"][self.gpu_global_rank]
            if type(self).load is not EnsembleRunner.load and self._log_dir:  # It restores what its save() added.
                self.load(str(checkpoint_path(Path(self._log_dir), checkpoint["iter"])))
            own = {"curriculum": state["curriculum"], "isaac_lab": {}}  # Isaac Lab's follows the random state.
            self.alg.load(checkpoint | own, EVERYTHING | {ASSIGNED: True}, strict=True)
            load_rank_state(self.alg, self.env, state)
            if self.alg.replay is not None and self._folder:
                load_replay(self.alg, checkpoint_path(self._folder, checkpoint["iter"]))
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
        metadata = policy_metadata(self.env, self.cfg, self.cfg["obs_groups"]["actor"])
        exports.write_onnx(self.alg.get_policy(policy_id), Path(path, filename), metadata, verbose)

    def export_policy_to_rsl_rl(self, path: str, filename: str = "policy_rsl_rl.pt", policy_id: int = LEADER) -> None:
        """Write one policy and its value function as a checkpoint that rsl_rl loads without this package."""
        if (checkpoint := self.alg.save_as_stock(policy_id)) is None:
            raise InputError(f"A policy of {self.cfg['algo']} has no form that rsl_rl loads. Export it to ONNX.")
        checkpoint["infos"]["clip_actions"] = action_clip(self.env, self.cfg)
        exports.write_stock(checkpoint | {"iter": 0}, Path(path, filename))

    def _save_numbered(self, manager: CheckpointManager | None, stopping: bool) -> None:
        """Every rank takes part. The first writes through :meth:`save`, which a subclass may extend."""
        self._rank_states = distributed.gathered(rank_state(self.alg, self.env))
        try:
            if manager:
                with explaining_write_errors(self._folder):
                    manager.save(self.current_learning_iteration, stopping, self.save)
        finally:
            self._rank_states = None

    def _use_folder(self, log_dir: str | None) -> None:
        if log_dir is not None and self.cfg.get("save_interval") is None:
            raise InputError("The training config has no 'save_interval'. Add it, as a whole number.")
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
        alg: Any = self.alg
        began = time.perf_counter()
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
    def _writing(self) -> Iterator[CheckpointManager | None]:
        """Open the run folder and its logs on the rank that writes them."""
        if self._folder is None or self._history is None:
            yield None
            return
        with locked(self._folder):
            with explaining_write_errors(self._folder):
                manager = CheckpointManager(self.alg, self.env, self._history, self.cfg.get("keep_last"))
                self.logger.init_logging_writer()
            has_crashed = True
            try:
                yield manager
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
