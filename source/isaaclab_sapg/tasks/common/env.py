"""Base environment: survives diverged worlds, reports on episodes and physics, and films itself."""

from __future__ import annotations

import sys
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import torch
from isaaclab.actuators import ImplicitActuator
from isaaclab.envs.common import VecEnvObs, VecEnvStepReturn
from isaaclab.sensors import JointWrenchSensorCfg
from isaaclab_newton.physics import NewtonCfg

from isaaclab_sapg.core.allocation import explain_simulator_out_of_memory
from isaaclab_sapg.core.devices import HAS_GPU, check_device, check_no_gpu_is_missed
from isaaclab_sapg.core.env_hooks import STUDENT
from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.physics.physx import prepare_physx, size_buffers
from isaaclab_sapg.video.cfg import MIRROR_SOURCE
from isaaclab_sapg.video.recorder import MirrorRecorder

from .env_cfg import TaskEnvCfg
from .helpers import fill
from .randomization import DomainRandomization
from .shaping import shaping_reward
from .start_bank_env import StartBankEnv
from .tallies import EpisodeSums, Faults
from .terms import Action, Group, Observations, describe_actions, describe_observations, joined

MAX_SPEED = 1e4
"""A body or joint faster than this [m/s, rad/s] has diverged."""

Score = tuple[dict[str, torch.Tensor], torch.Tensor, torch.Tensor]


class TaskEnv(StartBankEnv):
    """A direct environment. A task fills in :meth:`_command`, :meth:`_score_step`, :meth:`_observe` and the reset."""

    cfg: TaskEnvCfg
    video_recorders: list[Any]
    drawn_as_markers: tuple[str, ...] = ()
    """The assets that videos take from ``video_markers()``, because their shapes differ between environments."""

    def __init__(self, cfg: TaskEnvCfg, render_mode: str | None = None, **kwargs: Any) -> None:
        # Isaac Lab's commands set cuda:0 even when the user named no device, and only then may it give way.
        if not HAS_GPU and not any(arg.partition("=")[0] == "--device" for arg in sys.orig_argv):
            if cfg.sim.device != "cpu" or cfg.fell_back_to_cpu:
                check_no_gpu_is_missed()
            cfg.sim.device = "cpu"
        check_device(cfg.sim.device)
        prepare_physx(cfg.sim.physics)
        size_buffers(cfg.sim.physics, cfg.scene.num_envs)
        if cfg.fell_back_to_cpu:
            logger.info(f"No GPU found: using presets=cpu, with {cfg.scene.num_envs} environments.")
        randomized = getattr(cfg, "domain_randomization", None)
        if randomized and isinstance(cfg.sim.physics, NewtonCfg) and cfg.scene.ground:
            # MuJoCo takes the larger friction of two shapes, so the floor's would hide the robot's.
            material = cfg.scene.ground.spawn.physics_material
            material.static_friction = material.dynamic_friction = randomized.friction_range[0]
        with explain_simulator_out_of_memory():
            super().__init__(cfg, render_mode, **kwargs)
        self.video_recorders = [recorder for recorder in self.video_recorders if recorder.cfg.source != MIRROR_SOURCE]
        for recorder_cfg in cfg.video_recorders:
            if recorder_cfg.source == MIRROR_SOURCE and recorder_cfg.output_dir is not None:
                self.video_recorders.append(MirrorRecorder(recorder_cfg, self, cfg.video_camera))

        self.reward_terms: dict[str, torch.Tensor] = {}
        """The last step's reward by term. Each has shape ``[N]``."""
        self.shaping_terms: dict[str, torch.Tensor] = {}
        """A task with ``cfg.shaping`` sets them in :meth:`_score_step`, without their weights."""
        self.endings: dict[str, torch.Tensor] = {}
        """Why episodes end in this step, by name. :meth:`_score_step` may set the reasons for its terminations."""
        self.has_finished = torch.zeros(self.num_envs, dtype=torch.bool, device=self.device)
        """Which environments have finished a whole episode."""
        self.is_whole = torch.ones_like(self.has_finished)
        """False in an episode from the start bank, and in one that a runner started with part of its time gone."""
        self.robot = self.scene["robot"]
        self.actions = torch.zeros(self.action_space.shape, device=self.device)
        """The last action, bounded. Zero at the start of an episode."""
        self._is_fresh = torch.ones_like(self.has_finished)
        self._diverged = torch.zeros_like(self.has_finished)
        self._take_overflows = getattr(self.sim.physics_manager, "take_overflows", None)
        self._faults, self._sums = Faults(self.device, self._take_overflows is not None), EpisodeSums()
        self.domain_randomization = DomainRandomization(self, randomized) if randomized else None
        self._postponed: list[tuple[torch.Tensor, Callable[[torch.Tensor], None]]] = []
        self._terms: Observations = {}
        """The last observation."""
        self._fold_steps = (
            None if self._needs_every_physics_step() else getattr(self.sim.physics_manager, "fold_next_step", None)
        )

    @abstractmethod
    def _command(self, actions: torch.Tensor) -> None:
        """Set the actuators' targets for this control step. ``self.actions`` still holds the step before's."""

    @abstractmethod
    def _observe(self) -> Observations:
        """Return the groups of terms, such as ``{"policy": {"joint_pos": ..., "joint_vel": Term(..., 0.05)}}``."""

    @abstractmethod
    def _score_step(self, diverged: torch.Tensor) -> Score:
        """Return the reward terms, the terminations and the time-outs of the step just simulated."""

    def _observe_student(self, policy: Group) -> Group:
        """Return the terms that a real robot can measure. ``policy`` has this step's terms of that group."""
        raise InputError(f"{type(self).__name__} has no group '{STUDENT}'. Override its _observe_student().")

    def _describe_actions(self) -> dict[str, Action]:
        """Return what :meth:`_command` does with the action's parts, in their order. Only exports read it."""
        return {}

    def export_metadata(self) -> dict[str, Any]:
        """Return what an exported policy says of this task, besides its joints."""
        return {
            "observations": describe_observations(self._terms, self.cfg.clip_observations),
            "actions": describe_actions(self._describe_actions()),
            "clip_actions": self.cfg.clip_actions,
        }

    def step(self, action: torch.Tensor) -> VecEnvStepReturn:
        # rsl_rl's logger keeps every step's dict until the iteration ends, so each step needs its own.
        self.extras["log"] = {}
        with explain_simulator_out_of_memory():  # MuJoCo Warp allocates its scratch space in the step.
            return super().step(action)

    @property
    def fault_counts(self) -> dict[str, torch.Tensor]:
        """How often an environment diverged, and how often one overflowed a solver buffer, since the start."""
        return self._faults.counts

    def video_caption(self, env_id: int) -> dict[str, float]:
        """Return how the environment's episode stands."""
        caption = dict(zip(("step", "return"), self._sums.running(env_id), strict=True))
        if "successes" in (metrics := self.extras.get("episode_metrics", {})):
            caption["successes"] = metrics["successes"][env_id].item() if caption["step"] else 0
        return caption

    @property
    def timed_out(self) -> torch.Tensor:
        return self.episode_length_buf >= self.max_episode_length

    @property
    def max_episode_length(self) -> int:
        # Isaac Lab rounds up, which turns 1000 steps into 1001 when the division is a hair over.
        return max(round(self.max_episode_length_s / self.step_dt), 1)

    def unless_fresh(self, reading: torch.Tensor) -> torch.Tensor:
        """Zero a force reading ``[N, ...]`` where it is left over from the episode before a reset."""
        return reading.masked_fill(self._is_fresh.view(-1, *[1] * (reading.dim() - 1)), 0)

    def _before_resets(self, mask: torch.Tensor, action: Callable[[torch.Tensor], None]) -> None:
        """From :meth:`_score_step`: have ``action`` called with the indices where ``mask`` ``[N]`` holds, if anywhere.

        Finding them at once would make the host wait for a GPU. This way they share the step's one wait.
        """
        self._postponed.append((mask, action))

    def _pre_physics_step(self, actions: torch.Tensor) -> None:
        actions = actions.detach().nan_to_num(0.0).clamp(-self.cfg.clip_actions, self.cfg.clip_actions)
        arriving = actions
        if self.domain_randomization is not None:
            limit = self.cfg.clip_actions
            arriving = self.domain_randomization.arriving(actions, self._is_fresh).clamp(-limit, limit)
        self._command(arriving)
        self.actions[:] = actions
        self.is_whole.masked_fill_(self._is_fresh.logical_and(self.episode_length_buf), False)
        self._is_fresh.zero_()
        if self._is_filling_bank:
            self.is_whole.zero_()
        if self._fold_steps is not None:
            assets = *self.scene.articulations.values(), *self.scene.rigid_objects.values()
            has_impulse = any(asset.instantaneous_wrench_composer.active for asset in assets)
            count = 1 if has_impulse else self.cfg.decimation
            self._physics_handles_decimation = self._fold_steps(count, self._estimate_efforts)

    def _needs_every_physics_step(self) -> bool:
        """Return whether an actuator, a sensor, a renderer or the task itself acts within a control step."""
        actuators = [actuator for robot in self.scene.articulations.values() for actuator in robot.actuators.values()]
        return (
            self._physics_handles_decimation  # Isaac Lab then takes care of them itself.
            or type(self)._apply_action is not TaskEnv._apply_action
            or any(type(actuator) is not ImplicitActuator for actuator in actuators)
            or any(not isinstance(sensor.cfg, JointWrenchSensorCfg) for sensor in self.scene.sensors.values())
            or bool(self.scene.rigid_object_collections)
            or self.cfg.sim.render_interval % self.cfg.decimation != 0
        )

    def _estimate_efforts(self) -> None:
        for robot in self.scene.articulations.values():
            robot.actuators.compute(self.physics_dt)

    def _apply_action(self) -> None:
        """Targets and forces last until they are set again, so a physics step needs nothing new."""

    def _get_observations(self) -> dict[str, torch.Tensor]:
        is_first, terms, limit = not self._terms, self._observe(), self.cfg.clip_observations
        if getattr(self.cfg, "student_observations", False):
            terms = terms | {STUDENT: self._observe_student(terms["policy"])}
        self._terms, obs = terms, {name: joined(group) for name, group in terms.items()}
        if self.domain_randomization is not None:
            obs = self.domain_randomization.measured(obs)
        if is_first and "policy" in obs and (size := obs["policy"].shape[1]) != self.cfg.observation_space:
            logger.warning(
                f"The policy group has {size} entries, and env.observation_space says"
                f" {self.cfg.observation_space}. Correct that: other libraries size their networks by it."
            )
        return obs if limit is None else {name: group.clamp(-limit, limit) for name, group in obs.items()}

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[VecEnvObs, dict]:
        self._sums.restart()
        return super().reset(seed, options)

    def _reset_idx(self, env_ids: torch.Tensor) -> None:
        super()._reset_idx(env_ids)
        fill(env_ids, 0, self.actions)
        fill(env_ids, True, self._is_fresh, self.is_whole)

    def _get_dones(self) -> tuple[torch.Tensor, torch.Tensor]:
        self._diverged, self._postponed, self.endings = self._find_diverged(), [], {}
        terms, terminated, timed_out = self._score_step(self._diverged)
        values = torch.stack([torch.as_tensor(x, device=self.device).expand(self.num_envs) for x in terms.values()])
        self.reward_terms = dict(zip(terms, values.float().masked_fill(self._diverged, 0.0), strict=True))
        # An episode that ends for several reasons counts for the first.
        reasons = {"diverged": self._diverged, **self.endings, "other": terminated, "time_out": timed_out}
        flags = torch.stack(list(reasons.values()))
        self.endings = dict(zip(reasons, flags & (flags.cumsum(0) == 1), strict=True))
        return terminated | self._diverged, timed_out.masked_fill(self._diverged, False)

    def _get_rewards(self) -> torch.Tensor:
        terms, finished = torch.stack(list(self.reward_terms.values())), self.reset_buf & self.is_whole
        self.has_finished |= finished
        self._sums.add(terms, torch.stack(list(self.endings.values())), self.reset_buf, finished)
        if self.cfg.shaping is None:
            return terms.sum(0)
        shaping = shaping_reward(self.cfg.shaping, self.reward_terms, self.shaping_terms)
        self.extras["shaping"] = shaping.masked_fill(self._diverged, 0.0)
        return terms.sum(0) + self.extras["shaping"]

    def _reset_envs_from_buffer(self) -> torch.Tensor:
        """Do all that needs a count on the host, with one read from the device."""
        overflowed = self._take_overflows() if self._take_overflows else torch.zeros_like(self._diverged)
        postponed = (mask for mask, _ in self._postponed)
        counts = torch.stack((self._diverged, overflowed, self.has_finished, self.reset_buf, *postponed)).sum(1)
        num_diverged, num_overflowed, num_finished, num_resets, *sizes = counts.tolist()

        self.extras["log"] |= self._faults.add(counts[:2], (num_diverged, num_overflowed))
        if num_finished:
            self.extras["log"] |= self._sums.means(self.reward_terms, self.endings, num_finished)
        for (mask, action), size in zip(self._postponed, sizes, strict=True):
            if size:
                action(_indices(mask, size))
        env_ids = _indices(self.reset_buf, num_resets)
        if num_resets and self.cfg.compute_final_obs:
            self.extras["final_obs"] = self._compute_observations()
        if self.start_bank is not None and self.cfg.start_bank is not None:
            self._reset_with_bank(self.start_bank, env_ids, round(self.cfg.start_bank.episode_length_s / self.step_dt))
        elif num_resets:
            self._reset_idx(env_ids)
        return env_ids

    def _find_diverged(self) -> torch.Tensor:
        states = []
        for robot in self.scene.articulations.values():
            states += [robot.data.joint_pos.torch, robot.data.joint_vel.torch]
        for asset in (*self.scene.articulations.values(), *self.scene.rigid_objects.values()):
            offset = asset.data.root_link_pos_w.torch - self.scene.env_origins
            states += [offset, asset.data.root_link_quat_w.torch, asset.data.root_com_vel_w.torch]
        # A comparison with NaN is false, so this catches NaN, infinity and blow-ups alike.
        return ~(torch.cat(states, dim=1).abs().amax(dim=1) < MAX_SPEED)


def _indices(mask: torch.Tensor, count: int) -> torch.Tensor:
    """Return where ``mask`` holds. Told how often it does, this needs no read from the device."""
    return mask.nonzero_static(size=count).squeeze(1).int()
