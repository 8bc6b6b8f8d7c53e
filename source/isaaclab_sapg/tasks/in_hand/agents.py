"""Agent settings of the in-hand tasks. EPO's paper has none, so it takes SAPG's."""

from dataclasses import replace

from isaaclab_sapg.tasks.common.agent_cfg import Agents, Settings

_SHADOW = Settings(hidden_dims=(512, 512, 256, 128), clip=0.1, entropy_scale=0.005)
_ALLEGRO = Settings(hidden_dims=(512, 256, 128))
_CPU = {"hidden_dims": (256, 128), "clip": 0.2, "horizon": 16, "epochs": 4, "iterations": 2000}
_AIDED = {
    "hidden_dims": (256, 256, 128),
    "epochs": 3,
    "minibatches": 8,
    "gamma": 0.97,
    "lam": 0.9,
    "value_loss": 1.0,
    "bounds": 0.005,
    "entropy": 0.001,
}

AGENTS = {
    "ShadowHand": Agents(_SHADOW, _SHADOW, replace(_SHADOW, clip=0.2, discriminator_reward=0.01), _CPU, aided=_AIDED),
    "AllegroHand": Agents(
        _ALLEGRO,
        _ALLEGRO,
        replace(_ALLEGRO, beta=0.0005, temperature=0.1, discriminator_reward=0.001),
        _CPU,
        aided=_AIDED,
    ),
}
