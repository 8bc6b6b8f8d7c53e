"""An extension: a loss that keeps each policy's action steady under small changes of its observation.

./isaaclab.sh -p scripts/train.py --task Isaac-SAPG-Anymal \\
    agent.algorithm.extensions.smooth.class_name=smoothness:Smoothness agent.algorithm.extensions.smooth.weight=0.5

Put this folder on PYTHONPATH first. A class in an installed package needs nothing.
"""

from typing import Any

import torch

from isaaclab_sapg import Extension


class Smoothness(Extension):
    def __init__(self, context: Any, weight: float = 1.0, noise: float = 0.05) -> None:
        super().__init__(context)
        self.weight, self.noise = weight, noise

    def on_loss(self, batch: Any, output: Any, loss: Any) -> None:
        shaken = batch.obs.apply(lambda group: group + self.noise * torch.randn_like(group))
        # The same rows, read by the same policies.
        actions = self.context.network.actor(batch.actor_feed._replace(obs=shaken))
        steady = self.context.network.actions(batch.actor_feed, output)
        loss.add("smoothness", (actions - steady).square().mean(), self.weight)  # Logged as Loss/smoothness.
