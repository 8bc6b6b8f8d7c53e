"""The task's rules as tensor code with no simulator: records, rewards, successes and the tolerance curriculum."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from isaaclab_sapg.core.distributed import averaged
from isaaclab_sapg.tasks.common.helpers import fill, weighted

if TYPE_CHECKING:
    from .env_cfg import KukaEnvCfg
    from .rules_cfg import CurriculumCfg

NUM_ARM_JOINTS = 7
KEYPOINT_SIGNS = ((1, 1, 1), (1, 1, -1), (-1, -1, 1), (-1, -1, -1))

_LIFT_OFFSET = 0.05
"""The lift reward counts height from this far below the object's nominal start [m]."""
_MAX_LIFT = 0.5


class Progress:
    """What each environment has achieved so far in its episode. A cleared record is infinite."""

    def __init__(self, cfg: KukaEnvCfg, num_envs: int, num_fingers: int, device: str) -> None:
        self.cfg = cfg
        self.best_goal_distance = torch.full((num_envs,), torch.inf, device=device)
        self.best_finger_distances = torch.full((num_envs, num_fingers), torch.inf, device=device)
        self.lifted = torch.zeros(num_envs, dtype=torch.bool, device=device)
        self._lifted_earlier = torch.zeros_like(self.lifted)
        self.steps_near_goal = torch.zeros(num_envs, dtype=torch.long, device=device)
        self.successes = torch.zeros(num_envs, device=device)
        self.tolerance = torch.zeros(num_envs, dtype=torch.float64, device=device)
        """The loosest tolerance of the episode so far [m]. Every one of its successes holds at this one."""
        self._records_before_step = torch.zeros(num_envs, num_fingers + 2, device=device)

    @property
    def has_lifted(self) -> torch.Tensor:
        """Whether the object was lifted at any time in the episode."""
        return self.lifted | self._lifted_earlier

    def reset(self, env_ids: torch.Tensor) -> None:
        """Start new episodes."""
        fill(env_ids, torch.inf, self.best_goal_distance, self.best_finger_distances)
        fill(env_ids, 0, self.steps_near_goal, self.successes, self.tolerance)
        fill(env_ids, 0, self.lifted, self._lifted_earlier, self._records_before_step)

    def forget_grasp(self, env_ids: torch.Tensor) -> None:
        """Clear the lifted flag and the finger records, because the object was put back on the table."""
        fill(env_ids, torch.inf, self.best_finger_distances)
        self._lifted_earlier |= self.lifted
        fill(env_ids, 0, self.lifted, self._records_before_step)

    def step(
        self,
        goal_distance: torch.Tensor,
        finger_distances: torch.Tensor,
        rise: torch.Tensor,
        joint_vel: torch.Tensor,
        tolerance: float,
    ) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        """Score one step and update the records.

        Args:
            goal_distance: The largest distance from an object keypoint to its goal [m]. Shape ``[N]``.
            finger_distances: From each fingertip to the object's centre [m]. Shape ``[N, F]``.
            rise: The object's height above its nominal start [m]. Shape ``[N]``.
            joint_vel: Of each robot, arm joints first [rad/s]. Shape ``[N, robots, J]``.
            tolerance: The curriculum's present tolerance [m].

        Returns:
            The reward terms, and which environments just scored a success. All have shape ``[N]``.
        """
        goal = self.cfg.goal
        best_goal = _or_current(self.best_goal_distance, goal_distance)
        best_fingers = _or_current(self.best_finger_distances, finger_distances)
        torch.cat((best_goal[:, None], best_fingers, self.lifted[:, None]), dim=1, out=self._records_before_step)

        just_lifted = (rise > self.cfg.lift_height) & ~self.lifted
        self.lifted |= just_lifted
        near_goal = goal_distance <= goal.keypoint_scale * tolerance
        on_table, approach = ~self.lifted, (best_fingers - finger_distances).clamp(min=0).sum(1)
        speeds = joint_vel.abs()
        terms = {
            "reach": approach if self.cfg.reach_after_lift else approach * on_table,
            "lift": (rise + _LIFT_OFFSET).clamp(0, _MAX_LIFT) * on_table,
            "lift_bonus": just_lifted,
            "progress": (best_goal - goal_distance).clamp(min=0) * self.lifted,
            "goal": near_goal / goal.steps_per_success,
            "arm_motion": speeds[..., :NUM_ARM_JOINTS].sum((1, 2)),
            "hand_motion": speeds[..., NUM_ARM_JOINTS:].sum((1, 2)),
        }

        self.tolerance.clamp_(min=tolerance)
        self.steps_near_goal += near_goal
        succeeded = self.steps_near_goal >= goal.steps_per_success
        self.successes += succeeded
        self.steps_near_goal.masked_fill_(succeeded, 0)
        torch.minimum(best_goal, goal_distance, out=self.best_goal_distance).masked_fill_(succeeded, torch.inf)
        torch.minimum(best_fingers, finger_distances, out=self.best_finger_distances)
        return weighted(terms, self.cfg.rewards), succeeded

    def observe(self, goal_distance: torch.Tensor, finger_distances: torch.Tensor) -> torch.Tensor:
        """Return the goal record, finger records and lifted flag from before the last step. Shape ``[N, F + 2]``.

        A record that has been cleared since shows the present distance.
        """
        records = torch.cat((self.best_goal_distance[:, None], self.best_finger_distances), dim=1)
        present = torch.cat((goal_distance[:, None], finger_distances), dim=1)
        before, lifted = self._records_before_step[:, :-1], self._records_before_step[:, -1:]
        return torch.cat((torch.where(records.isposinf(), present, before), lifted), dim=1)


def _or_current(record: torch.Tensor, current: torch.Tensor) -> torch.Tensor:
    return torch.where(record.isposinf(), current, record)


class ToleranceCurriculum:
    """Tightens the success tolerance whenever the population as a whole, on all ranks, has mastered it."""

    def __init__(self, cfg: CurriculumCfg) -> None:
        self.cfg = cfg
        self.tolerance = cfg.initial_tolerance
        self.steps_since_change = 0
        self._is_fixed = False

    def fix(self, tolerance: float | None) -> float:
        """Keep the given tolerance, or else the present one, from now on. Return it."""
        self.tolerance, self._is_fixed = tolerance or self.tolerance, True
        return self.tolerance

    def step(self, last_successes: torch.Tensor) -> torch.Tensor | None:
        """Count one control step. Return whether to :meth:`tighten`, or None while it is too early for that.

        ``last_successes`` holds the score of each environment's last episode.
        """
        self.steps_since_change += 1
        if self.steps_since_change < self.cfg.interval or self._is_fixed:
            return None
        return averaged(last_successes.mean()) >= self.cfg.required_successes

    def tighten(self) -> None:
        self.tolerance = max(self.cfg.factor * self.tolerance, self.cfg.final_tolerance)
        self.steps_since_change = 0
