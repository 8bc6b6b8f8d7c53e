"""Gives a vector environment of Gymnasium the interface of rsl_rl's."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import iterate
from tensordict import TensorDict

from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.envs.plain import PlainVecEnv


class GymnasiumVecEnv(PlainVecEnv):
    """An episode that ends starts again in the same step, whichever autoreset mode ``env`` has.

    A ``Dict`` observation gives one group for each key, and any other the group ``policy``. Each is flattened.
    Where the action space has bounds, -1 and 1 stand for them. Other actions pass as they are.

    Args:
        env: From ``gymnasium.make_vec``.
        device: Where observations, rewards and flags go.
        clip_actions: A bound on the size of each action.
        max_episode_length: By default the environment's own time limit.
    """

    def __init__(
        self,
        env: VectorEnv,
        device: str = "cpu",
        clip_actions: float | None = None,
        max_episode_length: int | None = None,
    ) -> None:
        if not isinstance(env, VectorEnv):
            raise InputError("GymnasiumVecEnv needs a vector environment. Make one with gymnasium.make_vec.")
        self.env, self.device, self.num_envs = env, device, env.num_envs
        self.cfg: dict[str, Any] = {}
        self._space, self._groups = continuous_actions(env.single_action_space), groups_of(env.single_observation_space)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        has_members = isinstance(env.unwrapped, SyncVectorEnv | AsyncVectorEnv)
        self._resets_some = has_members or self._mode == AutoresetMode.DISABLED
        if self._mode == AutoresetMode.NEXT_STEP and not has_members:
            raise InputError(
                f"{type(env.unwrapped).__name__} spends a step on each reset, which would be learned from. Pass"
                " vectorization_mode='sync' to make_vec, or choose another autoreset mode."
            )
        self.spec = env.unwrapped.get_attr("spec")[0] if has_members else env.spec  # type: ignore[attr-defined]
        if not (length := max_episode_length or getattr(self.spec, "max_episode_steps", None)):
            raise InputError("The environment has no time limit. Pass max_episode_length.")
        self.max_episode_length, self.num_actions = length, int(np.prod(self._space.shape))
        self.step_dt = 1 / (env.metadata.get("render_fps") or 30)
        low, high = self._space.low.flatten(), self._space.high.flatten()
        is_bounded = np.isfinite(low) & np.isfinite(high)
        low, high = np.where(is_bounded, low, -1.0), np.where(is_bounded, high, 1.0)
        self._scale, self._offset = (high - low) / 2, (high + low) / 2
        self.clip_actions = min(clip_actions or 1.0, 1.0) if is_bounded.all() else clip_actions
        self.video_recorders: list[Any] = []
        self.reset()

    def get_observations(self) -> TensorDict:
        return self._obs

    def step(self, actions: torch.Tensor) -> tuple[TensorDict, torch.Tensor, torch.Tensor, dict[str, Any]]:
        if self.clip_actions is not None:
            actions = actions.clamp(-self.clip_actions, self.clip_actions)
        scaled = (self._offset + self._scale * actions.detach().cpu().numpy()).reshape(-1, *self._space.shape)
        batch, rewards, terminated, truncated, info = self.env.step(
            scaled.clip(self._space.low, self._space.high).astype(self._space.dtype)
        )
        lengths, ended = self.episode_length_buf.cpu().numpy() + 1, terminated | truncated
        has_restarted = ended & (self._mode == AutoresetMode.SAME_STEP)
        dones = ended | (self._resets_some & (lengths >= self.max_episode_length))
        self._obs = final = self._as_groups(self._members(batch))
        if has_restarted.any():
            rows = zip(has_restarted, info["final_obs"], self._members(batch), strict=True)
            final = self._as_groups(last if is_new else present for is_new, last, present in rows)
        if (due := dones & ~has_restarted).any():
            self._obs = self._as_groups(self._members(self.env.reset(options={"reset_mask": due})[0]))
        self.episode_length_buf = self._tensor(lengths * ~dones)
        for recorder in self.video_recorders:
            recorder.step()
        extras = {"time_outs": self._tensor(dones & ~terminated), "final_obs": final}
        return self._obs, self._tensor(rewards).float(), self._tensor(dones).long(), extras

    def export_metadata(self) -> dict[str, Any]:
        """Say how an exported policy's output becomes the environment's action."""
        action = {"name": "action", "kind": "affine", "size": self.num_actions, "clip": None}
        return {
            "observations": [
                {"group": name, "name": name, "size": gym.spaces.flatdim(space), "scale": 1.0, "clip": None}
                for name, space in self._groups.items()
            ],
            "actions": [action | {"scale": self._scale, "offset": self._offset}],
        }

    def close(self) -> None:
        for recorder in self.video_recorders:
            recorder.close()
        self.env.close()

    def _restart(self, seed: int) -> None:
        self._obs = self._as_groups(self._members(self.env.reset(seed=seed)[0]))

    def _members(self, batch: Any) -> Iterable[Any]:
        return iterate(self.env.observation_space, batch)

    def _as_groups(self, members: Iterable[Any]) -> TensorDict:
        is_dict = isinstance(self.env.single_observation_space, gym.spaces.Dict)
        rows = [member if is_dict else {"policy": member} for member in members]
        groups = {
            name: self._tensor(np.array([gym.spaces.flatten(space, row[name]) for row in rows], dtype=np.float32))
            for name, space in self._groups.items()
        }
        return TensorDict(groups, [self.num_envs])

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(values, device=self.device)


def continuous_actions(space: gym.Space[Any]) -> gym.spaces.Box:
    """Return the space, or raise :class:`InputError` if its actions are not continuous."""
    if not isinstance(space, gym.spaces.Box) or space.dtype.kind != "f":
        raise InputError(
            f"The environment's actions are {space}, and these algorithms learn only continuous ones. Choose an"
            " environment whose action space is a Box of floats."
        )
    return space


def groups_of(space: gym.Space[Any]) -> dict[str, gym.Space[Any]]:
    """Return the space of each observation group."""
    if not space.is_np_flattenable:
        raise InputError(f"The environment's observations, {space}, have no fixed size. Wrap it so that they do.")
    return dict(space.spaces) if isinstance(space, gym.spaces.Dict) else {"policy": space}
