"""Isaac Lab's Cartpole with a recurrent ensemble as its agent, through Isaac Lab's LEAPP export."""

import sys

import gymnasium as gym
from isaaclab_rl.rsl_rl import RslRlRNNModelCfg

TASK = "Cartpole-Ensemble"


def agent():
    from isaaclab_tasks.utils import load_cfg_from_registry

    from isaaclab_sapg.algorithms.ensemble.cfg import EnsembleCfg

    cfg = load_cfg_from_registry("Isaac-Cartpole", "rsl_rl_cfg_entry_point")
    shape = {"hidden_dims": [8], "activation": "elu", "rnn_type": "lstm", "rnn_hidden_dim": 4, "rnn_num_layers": 1}
    cfg.actor = RslRlRNNModelCfg(**shape, obs_normalization=True, distribution_cfg=cfg.actor.distribution_cfg)
    cfg.algorithm = EnsembleCfg(class_name="isaaclab_sapg:Ensemble")
    return cfg


def register():
    import isaaclab_tasks  # noqa: F401

    spec = gym.spec("Isaac-Cartpole")
    kwargs = spec.kwargs | {"rsl_rl_cfg_entry_point": agent}
    gym.register(TASK, spec.entry_point, disable_env_checker=True, kwargs=kwargs)


if __name__ == "__main__":
    from isaaclab_rl.entrypoints.backends import export_rsl_rl

    register()
    sys.exit(export_rsl_rl.run(sys.argv[1:]))
