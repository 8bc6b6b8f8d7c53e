import copy
import subprocess
import sys

import pytest
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel

from isaaclab_sapg import EnsembleRunner, to_ensemble
from isaaclab_sapg.algorithms.convert import resolve
from tests.support.toy import ALGOS, ToyEnv, ppo_cfg


class MyPPO(PPO):
    pass


def test_keeps_the_users_settings_and_leaves_their_config_alone():
    cfg = ppo_cfg("gru", privileged=True, clip_param=0.15, rnd_cfg=None, symmetry_cfg=None, share_cnn_encoders=False)
    before = copy.deepcopy(cfg)
    converted = to_ensemble(cfg, "cpo", num_policies=4, coupling={"temperature": 0.1})
    snapshot = copy.deepcopy(converted)
    runner = EnsembleRunner(ToyEnv(), converted)
    assert cfg == before
    assert converted == snapshot
    assert all(converted[key] == cfg[key] for key in ("actor", "critic", "obs_groups", "num_steps_per_env"))
    algorithm = runner.cfg["algorithm"]
    assert (algorithm["clip_param"], algorithm["num_policies"], algorithm["shared_trunk"]) == (0.15, 4, False)
    assert algorithm["coupling"] == {"beta": 0.001, "temperature": 0.1, "reverse_temperature": 0, "fraction": 1}


@pytest.mark.parametrize(
    ("algo", "expected"),
    [
        ("ppo", (1, "fixed", "one", "gae", 0, 0)),
        ("sapg", (6, "fixed", "one", "gae", 0, 0)),
        ("epo", (64, "fixed", "all", "gae", 0, 1)),
        ("cpo", (6, "fixed", "one", "gae", 0.001, 0)),
        ("ecpo", (6, "fixed", "one", "gae", 0.001, 1)),
    ],
)
def test_what_each_algorithm_is(algo, expected):
    a = resolve(to_ensemble(ppo_cfg(), algo))["algorithm"]
    assert expected == (
        *(a["num_policies"], a["aggregation"]["clip"], a["aggregation"]["source"], a["value_target"]),
        *(a["coupling"]["beta"], a["evolution"]["num_replaced"]),
    )
    assert a["discriminator"]["reward_scale"] == 0


@pytest.mark.parametrize(("algo", "expected"), [("ecpo", 0.001), ("sapg", 0)])
def test_a_discriminator_is_kept_only_by_an_algorithm_with_coupling(algo, expected):
    cpo = to_ensemble(ppo_cfg(), "cpo", discriminator={"reward_scale": 0.001})
    assert resolve(to_ensemble(cpo, algo))["algorithm"]["discriminator"]["reward_scale"] == expected


@pytest.mark.parametrize(
    ("algo", "keys", "message"),
    [
        ("spag", {}, "Did you mean 'sapg'"),
        ("sapg", {"num_polices": 3}, "Did you mean 'num_policies'"),
        ("cpo", {"coupling": {"temprature": 1}}, "Did you mean 'temperature'"),
        ("cpo", {"coupling": 0.1}, "group of settings"),
        ("sapg", {"num_policies": 2.5}, "whole number"),
        ("sapg", {"num_policies": True}, "whole number"),
        ("sapg", {"num_policies": 0}, "at least 1"),
        ("sapg", {"gamma": 1.5}, "at most 1"),
        ("sapg", {"learning_rate": float("nan")}, "finite"),
        ("sapg", {"shared_trunk": "yes"}, "true or false"),
        ("sapg", {"aggregation": {"clip": "centred"}}, "Did you mean 'centered'"),
        ("cpo", {"coupling": {"fraction": 0}}, "above 0"),
        ("ppo", {"num_policies": 6}, "ppo has one policy"),
        ("cpo", {"num_policies": 1}, "has none"),
        ("epo", {"num_policies": 3}, "at least 4"),
        ("epo", {"num_policies": 6, "evolution": {"num_replaced": 4}}, "at least 7"),
        ("epo", {"latent_dim": 0}, "works on latents"),
        ("sapg", {"evolution": {"interval": 5}}, "no effect .* epo or ecpo"),
        ("epo", {"coupling": {"temperature": 0.1}}, "no effect .* cpo or ecpo"),
        ("cpo", {"discriminator": {"hidden_dims": [8]}}, "no effect .*reward_scale"),
        ("sapg", {"rnd_cfg": {"weight": 1}}, "Add algorithm.rnd_cfg.num_outputs"),
        ("sapg", {"symmetry_cfg": {"use_mirror_loss": True}}, "Add algorithm.symmetry_cfg.data_augmentation_func"),
        (
            "sapg",
            {"extensions": {"mine": {"class_name": "no_such:Class"}}},
            "extensions.mine.class_name.*cannot be imported",
        ),
        ("sapg", {"extensions": {"actor": {}}}, "uses that name itself"),
        ("sapg", {"class_name": "PPO"}, "subclass of Ensemble"),
    ],
)
def test_bad_settings(algo, keys, message):
    with pytest.raises(ValueError, match=message):
        to_ensemble(ppo_cfg(), algo, **keys)


@pytest.mark.parametrize(
    ("section", "change", "message"),
    [
        ("actor", {"class_name": "CNNModel", "obs_clip": 5.0}, "no setting actor.obs_clip"),
        ("actor", {"rnn_type": "gru"}, "rnn_type has no effect.*Set actor.class_name=RNNModel"),
        ("critic", {"rnn_hidden_dim": 64}, "critic.rnn_hidden_dim has no effect"),
        ("actor", {"class_name": "CNNModel", "rnn_num_layers": 2}, "CNNModel has no memory"),
        ("actor", {"rnn_layer_norm": True}, "rnn_layer_norm has no effect"),
        (
            "actor",
            {"distribution_cfg": {"class_name": "HeteroscedasticGaussianDistribution", "learn_std": False}},
            "learn_std=false has no effect",
        ),
        ("actor", {"hiden_dims": [8]}, "Did you mean 'hidden_dims'"),
        ("actor", {"class_name": "os:getcwd"}, "subclass of Module"),
        ("algorithm", {"class_name": MyPPO}, "would not run the methods of .*MyPPO"),
        ("critic", {"class_name": "my_lab.models:MLPModel"}, "my_lab.models:MLPModel"),
        ("actor", {"distribution_cfg": {"class_name": "BetaDistribution", "init_std": 1}}, "no setting .*init_std"),
        ("actor", {"distribution_cfg": None}, "needs a distribution_cfg"),
        ("actor", {"activation": "rleu"}, "actor.activation"),
        ("critic", {"hidden_dims": [8, 0]}, "critic.hidden_dims"),
        ("algorithm", {"class_name": "Distillation"}, "Distillation"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(section, change, message):
    cfg = ppo_cfg()
    cfg[section] |= change
    with pytest.raises(ValueError, match=message):
        to_ensemble(cfg)


@pytest.mark.parametrize("spelling", [MLPModel, "rsl_rl.models:MLPModel", "rsl_rl.models.MLPModel"])
def test_rsl_rls_ways_of_naming_a_class(spelling):
    runner = EnsembleRunner(ToyEnv(), to_ensemble(ppo_cfg(model={"class_name": spelling})))
    assert type(runner.get_inference_policy()) is MLPModel


@pytest.mark.parametrize("source", ALGOS)
def test_converting_by_way_of_another_algorithm_gives_the_same_config(source):
    for target in (*ALGOS, "pbt"):
        by_way = to_ensemble(resolve(to_ensemble(ppo_cfg(), source)), target)
        assert resolve(by_way) == resolve(to_ensemble(ppo_cfg(), target))


def test_other_misuse():
    with pytest.raises(ValueError, match="Turn shared_trunk off"):
        to_ensemble(ppo_cfg(privileged=True), shared_trunk=True)
    with pytest.raises(ValueError, match="Only a PPO config"):
        to_ensemble(to_ensemble(ppo_cfg(), "pbt"))
    with pytest.raises(ValueError, match="Pass to_ensemble"):
        EnsembleRunner(ToyEnv(), ppo_cfg())


def test_imports_stay_light():
    program = """
import sys
import isaaclab_sapg.tasks
assert "torch" not in sys.modules
from isaaclab_sapg import EnsembleRunner, to_ensemble
print({name.split(".")[0] for name in sys.modules if name.startswith(("isaaclab", "warp", "pxr"))})
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert result.stdout.strip() == "{'isaaclab_sapg'}"
