"""Tasks with one or two actions."""

from __future__ import annotations

import math

import torch

from .base import SmallTask, State


class Pendulum(SmallTask):
    """Swing a weak pendulum up and hold it. Dense. After Gymnasium's ``Pendulum-v1``, with 1% of its reward."""

    num_actions, max_episode_length = 1, 200

    def start(self) -> State:
        return {"angle": self.uniform(-math.pi, math.pi), "speed": self.uniform(-1, 1)}

    def observe(self, state: State) -> list[torch.Tensor]:
        return [state["angle"].cos(), state["angle"].sin(), state["speed"]]

    def advance(self, state: State, actions: torch.Tensor) -> torch.Tensor:
        angle, speed, torque = state["angle"], state["speed"], 2 * actions[:, 0]
        from_upright = (angle + math.pi) % math.tau - math.pi
        state["speed"] = (speed + 0.05 * (15 * angle.sin() + 3 * torque)).clamp(-8, 8)
        state["angle"] = angle + 0.05 * state["speed"]
        return -0.01 * (from_upright.square() + 0.1 * speed.square() + 0.001 * torque.square())


class MountainCar(SmallTask):
    """Rock a weak car out of a valley. Only the summit pays, and effort costs, so standing still is a local optimum.

    After Moore (1990) and Gymnasium's ``MountainCarContinuous-v0``. An action lasts 2 of its steps, an episode 300, and
    the reward is a tenth.
    """

    num_actions, max_episode_length = 1, 150
    _REPEAT = 2

    def start(self) -> State:
        return {"position": self.uniform(-0.6, -0.4), "speed": self.zeros()}

    def observe(self, state: State) -> list[torch.Tensor]:
        return [state["position"], state["speed"] / 0.07]

    def advance(self, state: State, actions: torch.Tensor) -> torch.Tensor:
        position, speed, force = state["position"], state["speed"], actions[:, 0]
        for _ in range(self._REPEAT):
            speed = (speed + 0.0015 * force - 0.0025 * (3 * position).cos()).clamp(-0.07, 0.07)
            position = (position + speed).clamp(-1.2, 0.6)
            speed = speed * ((position > -1.2) | (speed > 0))
        state |= {"position": position, "speed": speed}
        return 10 * self.has_ended(state) - 0.01 * self._REPEAT * force.square()

    def has_ended(self, state: State) -> torch.Tensor:
        return state["position"] >= 0.45


class SwingUp(SmallTask):
    """Swing a cart's pole up. Only a steady, upright pole near the centre pays, and pushing costs.

    After the cartpole swing-up of Osband et al. (2019), "Deep Exploration via Randomized Value Functions", with a
    continuous force, held for 0.08 s, and a tenth of the reward.
    """

    num_actions, max_episode_length = 1, 125
    _SUBSTEPS, _DT = 4, 0.02
    _MASS, _POLE_MASS, _HALF_LENGTH = 1.1, 0.1, 0.5

    def start(self) -> State:
        x, speed, angle, spin = self.uniform(-0.05, 0.05, 4).unbind(1)
        return {"x": x, "speed": speed, "angle": angle + math.pi, "spin": spin}

    def observe(self, state: State) -> list[torch.Tensor]:
        return [state["x"], state["speed"], state["angle"].cos(), state["angle"].sin(), state["spin"]]

    def advance(self, state: State, actions: torch.Tensor) -> torch.Tensor:
        x, speed, angle, spin = (state[key] for key in ("x", "speed", "angle", "spin"))
        lever = self._POLE_MASS * self._HALF_LENGTH / self._MASS
        for _ in range(self._SUBSTEPS):
            sin, cos = angle.sin(), angle.cos()
            push = 10 * actions[:, 0] / self._MASS + lever * spin.square() * sin
            turn = (9.8 * sin - cos * push) / (4 / 3 * self._HALF_LENGTH - lever * cos.square())
            speed, spin = speed + self._DT * (push - lever * turn * cos), spin + self._DT * turn
            x, angle = x + self._DT * speed, angle + self._DT * spin
        speed = speed * (x.abs() < 5)  # The rail has stops at its ends.
        state |= {"x": x.clamp(-5, 5), "speed": speed, "angle": angle, "spin": spin}
        is_up = (angle.cos() > 0.95) & (spin.abs() < 1) & (x.abs() < 1) & (speed.abs() < 1)
        return 0.1 * (is_up.float() - 0.01 * actions[:, 0].abs())


class Trap(SmallTask):
    """Run along x. A pen that opens towards the runner stands in the way, so the reward leads into a dead end.

    After the deceptive trap of Conti et al. (2018), "Improving Exploration in Evolution Strategies for Deep
    Reinforcement Learning via a Population of Novelty-Seeking Agents", with a point mass for its humanoid.
    """

    num_actions, max_episode_length = 2, 100
    _OPENING, _BACK, _HALF_WIDTH = 1.0, 3.0, 1.5

    def start(self) -> State:
        return {"position": self.uniform(-0.1, 0.1, 2), "velocity": self.zeros(2)}

    def observe(self, state: State) -> list[torch.Tensor]:
        return [state["position"], state["velocity"]]

    def advance(self, state: State, actions: torch.Tensor) -> torch.Tensor:
        before, velocity = state["position"], state["velocity"].lerp(actions, 0.3)
        (x, y), (next_x, next_y) = before.unbind(1), (before + 0.1 * velocity).unbind(1)
        is_in_line = y.abs() < self._HALF_WIDTH
        hits_back = is_in_line & ((x < self._BACK) != (next_x < self._BACK))
        next_x = torch.where(hits_back, x, next_x)
        is_beside = (next_x > self._OPENING) & (next_x < self._BACK)
        hits_side = is_beside & (is_in_line != (next_y.abs() < self._HALF_WIDTH))
        state["velocity"] = velocity * ~torch.column_stack((hits_back, hits_side))
        state["position"] = before + 0.1 * state["velocity"]
        return next_x - x - 0.005 * actions.square().sum(1)
