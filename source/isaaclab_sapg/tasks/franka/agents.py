"""Agent settings of the Franka tasks. Only CPO's paper has them."""

from isaaclab_sapg.tasks.common.agent_cfg import Agents, Settings

_PAPER = Settings(
    lstm=256,
    hidden_dims=(256, 128, 64),
    desired_kl=0.008,
    horizon=16,
    epochs=8,
    reward_scale=1.0,
    entropy_scale=0.005,
    beta=0.0005,
    temperature=0.1,
    discriminator_dims=(256, 128, 64),
    env_steps=5e9,
)
_CPU = {"lstm": 64, "hidden_dims": (128, 64), "desired_kl": 0.016, "epochs": 4, "iterations": 2000}

AGENTS = dict.fromkeys(("FrankaStack", "FrankaPush"), Agents(_PAPER, _PAPER, _PAPER, _CPU))
