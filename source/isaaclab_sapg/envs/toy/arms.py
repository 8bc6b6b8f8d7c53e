"""Tasks with 8 actions, for an arm of length 1 in a plane. Its joints follow commanded speeds with a lag."""

from __future__ import annotations

import math

import torch

from .base import SmallTask, State, chosen

DT = 0.05
_JOINT_SPEED, _JOINT_LIMIT = 2.0, 2.0


def move_arm(state: State, actions: torch.Tensor) -> None:
    """Step ``joints``, ``speeds`` and ``hand``."""
    speeds = state["speeds"].lerp(_JOINT_SPEED * actions, 0.4)
    joints = (state["joints"] + DT * speeds).clamp(-_JOINT_LIMIT, _JOINT_LIMIT)
    state |= {"joints": joints, "speeds": speeds, "hand": hand_of(joints)}


def hand_of(joints: torch.Tensor) -> torch.Tensor:
    """Return the end ``[N, 2]`` of a chain of equal links that points along y when straight."""
    angles = joints.cumsum(1)
    return torch.column_stack((angles.sin().mean(1), angles.cos().mean(1)))


def distance(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return torch.hypot(*(a - b).unbind(1))


class Reacher(SmallTask):
    """Bring the end of 8 links to a target, and keep it there. Dense.

    After Gymnasium's ``Reacher``, lengthened as in Otto et al. (2022), "Deep Black-Box Reinforcement Learning with
    Movement Primitives".
    """

    num_actions, max_episode_length = 8, 50

    def start(self) -> State:
        joints, bearing = self.uniform(-0.3, 0.3, 8), self.uniform(-math.pi, math.pi)
        target = self.uniform(0.2, 0.9, 1) * torch.column_stack((bearing.sin(), bearing.cos()))
        return {"joints": joints, "speeds": self.zeros(8), "hand": hand_of(joints), "target": target}

    def observe(self, state: State) -> list[torch.Tensor]:
        return [state["joints"], state["speeds"], state["target"], state["target"] - state["hand"]]

    def advance(self, state: State, actions: torch.Tensor) -> torch.Tensor:
        move_arm(state, actions)
        return -0.1 * (distance(state["hand"], state["target"]) + 0.01 * actions.square().sum(1))


class Regrasp(SmallTask):
    """Reach a ball on the floor, close three fingers on it, lift it and bring it to a goal. Then a new ball appears.

    The stages and their rewards are after Petrenko et al. (2023), "DexPBT": progress towards the ball, a bonus for
    lifting it, progress towards the goal, and a bonus there. Progress is beating the closest distance so far. The arm
    has 5 joints, and passes through the floor. A hand that arrives closed does not grasp, and one finger can drop the
    ball.
    """

    num_actions, max_episode_length = 8, 150
    _FLOOR, _GRASP_RADIUS, _TOLERANCE = -0.2, 0.1, 0.1
    _LIFT_BONUS, _GOAL_BONUS = 0.5, 2.0
    _FAR = 9.0
    """The closest distance before any was measured."""

    def start(self) -> State:
        joints = self.uniform(-0.2, 0.2, 5) + 0.2
        arm = {"joints": joints, "speeds": self.zeros(5), "hand": hand_of(joints), "fingers": self.zeros(3)}
        return arm | self._new_ball()

    def draw_goal(self) -> torch.Tensor:
        return torch.column_stack((self.uniform(-0.3, 0.6), self.uniform(0.3, 0.7)))

    def is_at_goal(self, state: State) -> torch.Tensor:
        return state["is_held"] & (distance(state["ball"], state["goal"]) < self._TOLERANCE)

    def observe(self, state: State) -> list[torch.Tensor]:
        own = [state[key] for key in ("joints", "speeds", "fingers", "hand", "velocity")]
        flags = [state[key].float() for key in ("is_held", "was_lifted")]
        return [*own, state["ball"] - state["hand"], state["goal"] - state["ball"], *flags]

    def advance(self, state: State, actions: torch.Tensor) -> torch.Tensor:
        hand_before, was_closed = state["hand"], self._is_closed(state)
        move_arm(state, actions[:, :5])
        state["fingers"] = state["fingers"].lerp(actions[:, 5:], 0.4)
        grasps = ~was_closed & (distance(state["hand"], state["ball"]) < self._GRASP_RADIUS)
        state["is_held"] = self._is_closed(state) & (state["is_held"] | grasps)
        self._move_ball(state, state["hand"] - hand_before)

        lifts = ~state["was_lifted"] & (state["ball"][:, 1] > self._FLOOR + 0.2)
        state["was_lifted"] = state["was_lifted"] | lifts
        reaching = self._progress(state, "closest_to_ball", distance(state["hand"], state["ball"]))
        carrying = self._progress(state, "closest_to_goal", distance(state["ball"], state["goal"]))
        succeeds = self.is_at_goal(state)
        bonuses = self._LIFT_BONUS * lifts + self._GOAL_BONUS * succeeds
        rewards = torch.where(state["was_lifted"], carrying, reaching) + bonuses - 0.001 * actions.square().sum(1)
        state |= chosen(succeeds, self._new_ball(), state)
        return rewards

    def _new_ball(self) -> State:
        ball = torch.column_stack((self.uniform(0.4, 0.8), self.zeros() + self._FLOOR))
        flags = dict.fromkeys(("is_held", "was_lifted"), self.zeros().bool())
        records = dict.fromkeys(("closest_to_ball", "closest_to_goal"), self.zeros() + self._FAR)
        return {"ball": ball, "velocity": self.zeros(2), "goal": self.draw_goal(), **flags, **records}

    def _is_closed(self, state: State) -> torch.Tensor:
        return state["fingers"].amin(1) > 0

    def _move_ball(self, state: State, hand_shift: torch.Tensor) -> None:
        """It moves with the hand that holds it. Otherwise it falls, and stays where it lands."""
        falling = state["velocity"] - DT * torch.tensor([0.0, 9.8], device=self.device)
        velocity = torch.where(state["is_held"][:, None], hand_shift / DT, falling)
        x, y = (state["ball"] + DT * velocity).unbind(1)
        state["ball"] = torch.column_stack((x, y.clamp(min=self._FLOOR)))
        state["velocity"] = velocity * (y > self._FLOOR)[:, None]

    def _progress(self, state: State, record: str, gap: torch.Tensor) -> torch.Tensor:
        before, state[record] = state[record], torch.minimum(state[record], gap)
        return (before - state[record]) * (before < self._FAR)


class Throw(Regrasp):
    """As :class:`Regrasp`, but the goal is a bucket behind the arm and beyond its reach, as in DexPBT's throwing."""

    _TOLERANCE = 0.2

    def draw_goal(self) -> torch.Tensor:
        return torch.column_stack((self.uniform(-1.7, -1.3), self.zeros() + self._FLOOR + 0.1))

    def is_at_goal(self, state: State) -> torch.Tensor:
        return distance(state["ball"], state["goal"]) < self._TOLERANCE
