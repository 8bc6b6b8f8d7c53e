"""The rows of the papers' tables that all legged tasks start from."""

from .agent_cfg import Settings

CPO_LOCOMOTION = Settings(
    hidden_dims=(768, 512, 256),
    desired_kl=0.008,
    schedule="adaptive",
    entropy_scale=0.002,
    discriminator_dims=(768, 512, 256),
    spread=0.5,
    env_steps=5e9,
)
EPO_LOCOMOTION = Settings(
    hidden_dims=(512, 256, 128),
    learning_rate=1e-4,
    schedule="adaptive",
    clip=0.1,
    horizon=16,
    epochs=2,
    bounds=1e-5,
    entropy_scale=0.002,
    discriminator_dims=(768, 512, 256),
    spread=0.5,
    env_steps=5e9,
)
CPU_LOCOMOTION = {
    "hidden_dims": (256, 128, 64),
    "learning_rate": 1e-3,
    "desired_kl": 0.016,
    "clip": 0.2,
    "horizon": 24,
    "epochs": 4,
    "iterations": 1500,
}
