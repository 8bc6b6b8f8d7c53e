import gymnasium as gym
import pytest
import yaml

from isaaclab_sapg.cli import main
from isaaclab_sapg.envs.providers import load_experiment
from isaaclab_sapg.runs.folder import checkpoints
from isaaclab_sapg.runs.locating import create_run_folder, find_checkpoint
from tests.support.sim import REORIENT


def test_overrides_take_the_settings_types():
    overrides = [
        *("env.rewards.reach=7", "env.scene.num_envs=1e2", "env.goal.lower=[-0.1,0,0.7]", "agent.run_name=007"),
        *("env.object_families=[cube,big]", "agent.algorithm.learning_rate=1e-5", "agent.algorithm.desired_kl=none"),
        *("env.scene.robot.actuators.hand.friction=0.01", "agent.actor.hidden_dims=[8,4]", "agent.clip_actions=null"),
    ]
    experiment = load_experiment(REORIENT, "cpo", None, overrides, "cpu")
    env, agent = experiment.env_cfg, experiment.train_cfg
    assert repr((env.rewards.reach, env.scene.num_envs, env.goal.lower)) == "(7.0, 100, (-0.1, 0.0, 0.7))"
    assert (env.object_families, env.scene.robot.actuators["hand"].friction) == (["cube", "big"], 0.01)
    assert (agent["run_name"], agent["actor"]["hidden_dims"], agent["clip_actions"]) == ("007", [8, 4], None)
    assert (agent["algorithm"]["learning_rate"], agent["algorithm"]["desired_kl"]) == (1e-5, None)
    assert agent["algorithm"]["coupling"]["beta"] == 0.001


def test_values_that_were_defaults_before_a_correction_can_still_be_set():
    overrides = ["env.scene.robot.spawn.collision_props=null", "env.scene.robot.actuators.legs.joint_effort_limit=33.5"]
    robot = load_experiment("Isaac-SAPG-Parkour", "sapg", None, overrides, "cpu").env_cfg.scene.robot
    assert (robot.spawn.collision_props, robot.actuators["legs"].joint_effort_limit) == (None, 33.5)


@pytest.mark.parametrize(
    "words",
    [
        "agent.resume=false agent.load_run=.* agent.actor.state_dependent_std=false env.seed=none",
        "--num_envs 8 env.scene.num_envs=8 agent.actor.init_noise_std=0.5",
    ],
)
def test_old_keys_pass_if_they_agree_with_the_new_ones(words, capsys):
    assert main(["train", "--task", "Isaac-SAPG-Anymal", "--print_config", *words.split()]) == 0
    assert yaml.safe_load(capsys.readouterr().out)["agent"]["actor"]["distribution_cfg"]["init_std"] == 0.5


def test_print_config_shows_what_the_run_would_use_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("isaaclab_sapg.envs.isaac_lab.experiment.launch_simulation", None)
    words = "--algo cpo --num_envs 100 --max_env_steps 16000 --print_config agent.algorithm.coupling.temperature=0.1"
    assert main(["train", "--task", REORIENT, "--device", "cpu", *words.split()]) == 0
    shown = yaml.safe_load(capsys.readouterr().out)
    agent = shown["agent"]
    assert (shown["task"], shown["env"]["scene"]["num_envs"]) == (REORIENT, 100)
    assert (agent["algo"], agent["max_iterations"], "critic" in agent) == ("cpo", 10, False)
    assert agent["algorithm"]["coupling"] == {
        "beta": 0.001,
        "temperature": 0.1,
        "reverse_temperature": 0,
        "fraction": 1,
    }
    assert list(tmp_path.iterdir()) == []


def test_the_cpu_preset_is_announced_recorded_and_can_be_declined():
    chosen = load_experiment(REORIENT, "sapg", None, [], "cpu")
    assert "presets=cpu" in chosen.notice
    assert "presets=cpu" in chosen.overrides
    assert chosen.env_cfg.sim.device == chosen.train_cfg["device"] == "cpu"
    assert chosen.env_cfg.scene.num_envs < 1000
    declined = load_experiment(REORIENT, "sapg", None, ["presets=paper"], "cpu")
    assert (declined.notice, declined.env_cfg.scene.num_envs) == (None, 24_576)


def test_a_stock_task_is_converted_with_its_own_settings_and_the_overrides():
    overrides = ["agent.algorithm.gamma=0.9", "agent.algorithm.coupling.temperature=0.5", "agent.actor.activation=tanh"]
    cfg = load_experiment("Isaac-Cartpole", "cpo", None, [*overrides, "env.episode_length_s=2.5"], "cpu").train_cfg
    algorithm = cfg["algorithm"]
    assert (algorithm["gamma"], algorithm["coupling"]["temperature"], algorithm["entropy_coef"]) == (0.9, 0.5, 0.005)
    assert (cfg["actor"]["activation"], cfg["actor"]["hidden_dims"]) == ("tanh", [32, 32])
    assert cfg["experiment_name"] == "cartpole_cpo"


@pytest.mark.parametrize(
    ("registered", "algo", "name", "expected"),
    [
        ("sapg", "cpo", "cpo", (6, 0.001, 0, 0)),
        ("sapg", "epo", "epo", (8, 0, 0, 1)),
        ("sapg", "ppo", "ppo", (1, 0, 0, 0)),
        ("cpo", "sapg", "sapg", (6, 0, 0, 0)),
        ("cpo", "ecpo", "ecpo", (6, 0.0005, 0, 1)),
        ("cpo", None, "cpo", (6, 0.0005, 0, 0)),
    ],
)
def test_a_task_that_registers_only_one_ensemble_trains_the_algorithm_that_it_reports(
    registered, algo, name, expected, monkeypatch
):
    spec = gym.spec("Isaac-SAPG-AllegroHand")
    only = {"rsl_rl_cfg_entry_point": spec.kwargs[f"rsl_rl_{registered}_cfg_entry_point"]}
    monkeypatch.setattr(spec, "kwargs", only | {"env_cfg_entry_point": spec.kwargs["env_cfg_entry_point"]})
    experiment = load_experiment(spec.id, algo, None, [], "cpu")
    a = experiment.train_cfg["algorithm"]
    assert (experiment.algo, experiment.train_cfg["experiment_name"]) == (name, f"allegro_hand_{name}")
    assert expected == (
        *(a["num_policies"], a["coupling"]["beta"]),
        *(a["discriminator"]["reward_scale"], a["evolution"]["num_replaced"]),
    )


def test_a_task_whose_config_is_an_instance_loads_twice():
    for _ in range(2):
        cfg = load_experiment("Isaac-Reorient-KukaAllegro-Camera", "cpo", None, [], "cpu").train_cfg
        assert cfg["actor"]["class_name"].endswith("SpatialSoftmaxCNNModel")


def test_an_ensembles_model_keys_can_be_set_on_any_task():
    cfg = load_experiment("Isaac-Cartpole", "sapg", None, ["agent.actor.obs_clip=3"], "cpu").train_cfg
    assert cfg["actor"]["obs_clip"] == 3.0


def test_runs_started_in_one_second_get_their_own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len({create_run_folder(None, "task", "name") for _ in range(4)}) == 4


def test_a_run_folders_last_checkpoint_is_found_by_number(tmp_path):
    for name in ("model_9.pt", "model_100.pt", "model_20.pt", "model_best.pt"):
        (tmp_path / name).touch()
    assert [path.stem for path in checkpoints(find_checkpoint(str(tmp_path), None))] == [
        "model_9",
        "model_20",
        "model_100",
    ]


def test_a_privileged_critic_by_override_gets_its_own_trunk():
    anymal = gym.spec("Isaac-SAPG-Anymal")
    gym.register("Subclassed", entry_point="mine:Env", kwargs=anymal.kwargs)
    try:
        override = ["agent.obs_groups.critic=[policy,critic]"]
        assert not load_experiment("Subclassed", "sapg", None, override, "cpu").train_cfg["algorithm"]["shared_trunk"]
        with pytest.raises(ValueError, match="Turn shared_trunk off"):
            load_experiment("Subclassed", "sapg", None, [*override, "agent.algorithm.shared_trunk=true"], "cpu")
    finally:
        del gym.registry["Subclassed"]
