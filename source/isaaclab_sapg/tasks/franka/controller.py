"""A scripted controller for the Franka. It has no memory, so it can say what to do in any state of any policy."""

from typing import Any

import torch

from isaaclab_sapg.tasks.common.helpers import length

from .grip import Grip

_HOVER = 0.08
"""How far above the cube the hand waits until it is in line with it [m]."""
_CLEARANCE = 0.03
"""How far above its last place the cube is carried to a stack [m]."""


class GripController:
    """Grips the cube from above, takes it to the target, and lets go. On FrankaPush the cube stays at the table."""

    def __init__(self, env: Any) -> None:
        self._env, self._stacks = env, env.target is not None
        self._up = env.actions.new_tensor((0, 0, 1))

    def __call__(self) -> torch.Tensor:
        return self.actions(Grip(self._env))

    def actions(self, grip: Grip) -> torch.Tensor:
        """Return the actions ``[N, 7]``. Lengths are in metres."""
        astray = length(grip.to_cube[:, :2]) + 0.03 * length(grip.turn)
        picking = 20 * (grip.to_cube + _HOVER * ((astray - 0.015) / 0.04).clamp(0, 1) * self._up)
        is_in_reach = length(grip.to_cube) < torch.where(grip.gap < 0.07, 0.025, 0.015)
        closes = grip.holds | (is_in_reach & (grip.gap > 0.04))

        across, rise = grip.to_goal[:, :2], grip.to_goal[:, 2:]
        if self._stacks:  # The cube comes no nearer to the other than a hand's width until it is high enough.
            across = across * torch.maximum((length(across) - 0.08) / 0.05, -rise / 0.01 + 0.5).clamp(0, 1)
            rise = rise + _CLEARANCE * ((length(grip.to_goal[:, :2]) - 0.01) / 0.02).clamp(0, 1)
        carrying = 12 * torch.cat((across, rise + 0.004), dim=1)

        move = torch.where(grip.holds, carrying, picking)
        if self._stacks:
            is_placed = (length(grip.to_goal[:, :2]) < 0.015) & (grip.to_goal[:, 2:].abs() < 0.012)
            move, closes = torch.where(is_placed, self._up * ~grip.holds, move), closes & ~is_placed
        move = move / length(move).clamp(min=1)
        return torch.cat((move, (2 * grip.turn).clamp(-1, 1), torch.where(closes, -1.0, 1.0)), dim=1)
