"""Agent settings of the Allegro-Kuka tasks: the papers', and smaller ones that learn on a CPU."""

from __future__ import annotations

from isaaclab.utils import configclass, replace

from isaaclab_sapg.tasks.common.agent_cfg import UNIT_GAUSSIAN, EnsembleRunnerCfg, PaperRNNModelCfg, algorithm_cfg
from isaaclab_sapg.tasks.common.presets import sized

_NETWORK = PaperRNNModelCfg(
    rnn_hidden_dim=sized(paper=768, cpu=128),
    hidden_dims=sized(paper=[768, 512, 256], cpu=[256, 128]),
)

_PPO = {
    "learning_rate": sized(paper=1e-4, cpu=5e-4),
    "desired_kl": 0.016,
    "clip_param": sized(paper=0.1, cpu=0.2),
    "num_learning_epochs": sized(paper=2, cpu=4),
    "num_mini_batches": 4,
    "reward_scale": 0.01,
    "bounds_loss_coef": 1e-4,
}
_LADDER = {"entropy_scale": 0.005}
# Coupling doubles the rows, and the papers keep the minibatch's size.
_COUPLING = {"num_mini_batches": sized(paper=8, cpu=4), "discriminator": {"hidden_dims": [1024, 1024, 512, 512]}}


def _evolution(episodes: int) -> dict[str, dict[str, object]]:
    """Episodes vary a lot in length, so a ranking waits for about one from each of a follower's environments."""
    return {"evolution": {"warmup": sized(paper=500, cpu=100), "min_episodes": sized(paper=episodes, cpu=32)}}


@configclass
class ReorientSAPGCfg(EnsembleRunnerCfg):
    experiment_name = "reorient_sapg"
    num_steps_per_env = 16
    max_iterations = sized(paper=50_863, cpu=2000)  # 2e10 steps in the paper
    save_interval = sized(paper=500, cpu=50)
    init_at_random_ep_len = sized(paper=False, cpu=True)
    actor = replace(_NETWORK, distribution_cfg=UNIT_GAUSSIAN)
    critic = _NETWORK
    algorithm = algorithm_cfg("sapg", _PPO, _LADDER)


@configclass
class ReorientPPOCfg(ReorientSAPGCfg):
    experiment_name = "reorient_ppo"
    algorithm = algorithm_cfg("ppo", _PPO)


@configclass
class ReorientEPOCfg(ReorientSAPGCfg):
    experiment_name = "reorient_epo"
    algorithm = algorithm_cfg(
        "epo", _PPO, _LADDER, _evolution(384), {"num_policies": sized(paper=64, cpu=8), "bounds_loss_coef": 1e-5}
    )


@configclass
class ReorientCPOCfg(ReorientSAPGCfg):
    experiment_name = "reorient_cpo"
    algorithm = algorithm_cfg("cpo", _PPO, _LADDER, _COUPLING)


@configclass
class ReorientECPOCfg(ReorientSAPGCfg):
    experiment_name = "reorient_ecpo"
    algorithm = algorithm_cfg("ecpo", _PPO, _LADDER, _COUPLING, _evolution(4096))
