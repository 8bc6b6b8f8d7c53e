"""Every task's agent settings against the papers' tables."""

import pytest
from isaaclab_tasks.utils import resolve_task_config

from isaaclab_sapg.algorithms.registry import register_algorithm
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.envs.providers import load_experiment
from isaaclab_sapg.tasks.common.agents import Agents
from tests.support.sim import TASKS
from tests.support.toy import ALGOS

# LSTM, MLP, learning rate, KL target, ε, horizon, epochs, reward scale
KUKA = (768, [768, 512, 256], 1e-4, 0.016, 0.1, 16, 2, 0.01)
SHADOW = (None, [512, 512, 256, 128], 5e-4, 0.016, 0.2, 8, 5, 0.01)
ALLEGRO = (None, [512, 256, 128], 5e-4, 0.016, 0.2, 8, 5, 0.01)
EPO_LEGS = (None, [512, 256, 128], 1e-4, 0.016, 0.1, 16, 2, 0.01)
ROWS = [  # The rest: entropy scale, bounds coefficient, β, λ_f, λ_adv (always off), γ_e
    ("Reorient", "ppo", KUKA, 0, 1e-4, 0, 0.2, 0, 0.3),
    ("Reorient", "sapg", KUKA, 0.005, 1e-4, 0, 0.2, 0, 0.3),
    ("Reorient", "epo", KUKA, 0.005, 1e-5, 0, 0.2, 0, 0.3),
    ("Reorient", "ecpo", KUKA, 0.005, 1e-4, 0.001, 0.2, 0, 0.3),
    ("Regrasp", "sapg", KUKA, 0, 1e-4, 0, 0.2, 0, 0.3),
    ("Throw", "cpo", KUKA, 0, 1e-4, 0.001, 0.1, 0, 0.3),
    ("TwoArm-Regrasp", "epo", KUKA, 0.002, 1e-5, 0, 0.2, 0, 0.3),
    ("TwoArm-Reorient", "cpo", KUKA, 0.005, 1e-4, 0.001, 0.2, 0, 0.3),
    ("ShadowHand", "sapg", (*SHADOW[:4], 0.1, *SHADOW[5:]), 0.005, 1e-4, 0, 0.2, 0, 0.3),
    ("ShadowHand", "cpo", SHADOW, 0.005, 1e-4, 0.001, 0.2, 0, 0.3),
    ("AllegroHand", "cpo", ALLEGRO, 0, 1e-4, 0.0005, 0.1, 0, 0.3),
    ("FrankaPush", "cpo", (256, [256, 128, 64], 5e-4, 0.008, 0.2, 16, 8, 1), 0.005, 1e-4, 0.0005, 0.1, 0, 0.3),
    ("Humanoid", "cpo", (None, [768, 512, 256], 5e-4, 0.008, 0.2, 8, 5, 0.01), 0.002, 1e-4, 0.001, 0.2, 0, 0.5),
    ("Anymal", "cpo", (None, [768, 512, 256], 3e-4, 0.008, 0.2, 8, 5, 1), 0.002, 1e-4, 0.001, 0.2, 0, 0.5),
    ("Parkour", "epo", EPO_LEGS, 0.002, 1e-5, 0, 0.2, 0, 0.5),
]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row[0]}-{row[1]}")
def test_paper_preset_has_the_papers_settings(row):
    task, algo, *expected = row
    env, agent = resolve_task_config(
        f"Isaac-SAPG-{task}", f"rsl_rl_{algo}_cfg_entry_point", overrides=["presets=paper"]
    )
    a, horizon = agent.algorithm, agent.num_steps_per_env
    network = (getattr(agent.actor, "rnn_hidden_dim", None), agent.actor.hidden_dims)
    assert expected == [
        (*network, a.learning_rate, a.desired_kl, a.clip_param, horizon, a.num_learning_epochs, a.reward_scale),
        *(a.entropy_scale, a.bounds_loss_coef, a.coupling.beta, a.coupling.temperature),
        *(a.discriminator.reward_scale, a.evolution.spread),
    ]
    assert (env.scene.num_envs, a.gamma, a.lam, a.value_loss_coef, a.entropy_coef) == (24_576, 0.99, 0.95, 2, 0)
    assert (a.advantage_shift, a.aggregation.clip, a.value_target, a.scouting.strength) == (
        "nothing",
        "fixed",
        "gae",
        0,
    )
    assert (a.latent_init_std, a.pool_std_gradients) == (1, False)
    assert a.num_policies == {"ppo": 1, "epo": 64}.get(algo, 6)
    assert a.num_mini_batches == horizon // 4 * (2 if "cpo" in algo else 1)
    assert agent.experiment_name.replace("_", "") == task.lower().replace("-", "") + algo


@pytest.mark.parametrize("task", TASKS)
def test_every_algorithm_loads(task):
    for algo in ALGOS:
        experiment = load_experiment(f"Isaac-SAPG-{task}", algo, None, [], "cpu")
        assert experiment.env_cfg.scene.num_envs < 1000
        assert bool(experiment.train_cfg["algorithm"]["evolution"]["num_replaced"]) is (algo in ("epo", "ecpo"))
        assert experiment.train_cfg["algorithm"]["discriminator"]["reward_scale"] == 0


@pytest.mark.parametrize("algo", ["stock", "ppo", "pbt", "sapg", "epo", "cpo", "ecpo"])
def test_baselines_on_the_aided_hand_have_the_mean_entropy_bonus_of_the_followers(algo):
    aided, unaided = (
        load_experiment("Isaac-SAPG-ShadowHand", algo, None, [f"presets={preset}"], "cpu").train_cfg["algorithm"]
        for preset in ("cpu", "cpu_unaided")
    )
    is_baseline = algo in ("stock", "ppo", "pbt")
    assert (aided["entropy_coef"], aided.get("entropy_scale", 0)) == ((0.0025, 0) if is_baseline else (0.001, 0.005))
    assert unaided["entropy_coef"] == 0


@pytest.mark.parametrize("key", ["by_algorithm", "aided_by_algorithm"])
def test_settings_for_a_misspelt_algorithm_are_refused(key):
    with pytest.raises(InputError, match=f"A key of {key}.*'pop'"):
        Agents({}, {}, {}, {}, **{key: {"pop": {}}})


def test_a_registered_variant_takes_its_papers_settings_and_keeps_its_own(own_registry):
    defaults = {"algorithm.num_policies": 9, "algorithm.clip_param": 0.33, "algorithm.coupling.beta": 0.5}
    register_algorithm("mine", defaults=defaults, cpu_defaults={"algorithm.num_policies": 3}, paper="cpo")
    paper, cpu = (
        load_experiment("Isaac-SAPG-AllegroHand", "mine", None, [f"presets={size}"], "cpu") for size in ("paper", "cpu")
    )
    a = paper.train_cfg["algorithm"]
    assert (a["num_policies"], a["clip_param"], a["coupling"]["beta"], a["coupling"]["temperature"]) == (
        9,
        0.33,
        0.5,
        0.1,
    )
    assert (cpu.train_cfg["algorithm"]["num_policies"], cpu.train_cfg["experiment_name"]) == (3, "allegro_hand_mine")
