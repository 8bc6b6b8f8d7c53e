"""Agent settings of the in-hand tasks. EPO's paper has none, so it takes SAPG's."""

from isaaclab_sapg.tasks.common.agents import AIDED, CPU, PAPER, Agents, with_coupling

_SHADOW = PAPER | {"actor.hidden_dims": [512, 512, 256, 128], "algorithm.entropy_scale": 0.005}
_SHADOW_SAPG = _SHADOW | {"algorithm.clip_param": 0.1}
_ALLEGRO = PAPER | {"actor.hidden_dims": [512, 256, 128]}
_CPU = CPU | {"num_steps_per_env": 16, "actor.hidden_dims": [256, 128], "algorithm.clip_param": 0.2}
_AIDED = {
    **AIDED,
    "actor.hidden_dims": [256, 256, 128],
    "algorithm.num_learning_epochs": 3,
    "algorithm.gamma": 0.97,
    "algorithm.entropy_coef": 0.001,
}
# Without followers, these need about the followers' entropy bonus themselves, or their action noise fades too soon.
_SHADOW_BASELINES = {name: {"algorithm.entropy_coef": 0.0025} for name in ("stock", "ppo", "pbt")}

AGENTS = {
    "ShadowHand": Agents(
        _SHADOW_SAPG, _SHADOW_SAPG, with_coupling(_SHADOW), _CPU, aided=_AIDED, aided_by_algorithm=_SHADOW_BASELINES
    ),
    "AllegroHand": Agents(_ALLEGRO, _ALLEGRO, with_coupling(_ALLEGRO, 0.0005, 0.1), _CPU, aided=_AIDED),
}
