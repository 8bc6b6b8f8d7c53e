"""Each mistake gets one short error, before the simulator starts and before anything is written."""

import json
import shutil

import pytest
import torch
from rsl_rl.runners import OnPolicyRunner

from isaaclab_sapg.cli import main
from tests.support.processes import ROOT
from tests.support.sim import REORIENT
from tests.support.toy import ToyEnv, make_runner, ppo_cfg

TRAIN = f"train --task {REORIENT}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for name in ("empty", "run", "damaged"):
        (folder / name).mkdir()
    for path in ("alone.pt", "run/model_3.pt", "damaged/model_3.pt"):
        make_runner().save(folder / path)
    (folder / "run/run.json").write_text(json.dumps({"task": REORIENT, "metadata": {}}))
    (folder / "damaged/run.json").write_text("{")
    shutil.copytree(ROOT / "tests/fixtures/format_2/reorient", folder / "reorient")
    OnPolicyRunner(ToyEnv(), ppo_cfg()).save(folder / "stock.pt")
    (folder / "notes.pt").write_text("hello")
    return folder


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("trian", "Did you mean 'train'"),
        (f"{TRAIN} --resume", "repeat its command with --run_dir"),
        (f"{TRAIN} agent.resume=true agent.load_run=walk", "agent.resume has no effect. To continue a run"),
        (f"{TRAIN} agent.load_checkpoint=model_3.pt", "agent.load_checkpoint has no effect"),
        (f"{TRAIN} agent.actor.init_noise_std=2.0", "Set agent.actor.distribution_cfg.init_std"),
        ("train --task Isaac-Cartpole agent.actor.noise_std_type=log", "Set agent.actor.distribution_cfg.std_type"),
        (f"{TRAIN} agent.actor.state_dependent_std=true", "HeteroscedasticGaussianDistribution"),
        (f"{TRAIN} agent.empirical_normalization=false", "Set agent.actor.obs_normalization"),
        (f"{TRAIN} agent.policy.init_noise_std=2", "has no agent.policy. Set agent.actor.*"),
        (f"{TRAIN} env.log_dir=a", "Use --run_dir"),
        (f"{TRAIN} agent.class_name=DistillationRunner", "train has its own runner"),
        (f"{TRAIN} env.seed=3", "Use --seed"),
        (f"{TRAIN} --seed 1 agent.seed=2", "agent.seed=2 contradicts --seed 1"),
        (f"{TRAIN} --num_envs 64 env.scene.num_envs=128", "contradicts --num_envs 64"),
        (f"{TRAIN} --max_env_steps 1e6 agent.max_iterations=5", "contradicts --max_env_steps"),
        (f"{TRAIN} --num_envs 2e8", "Lower --num_envs to under"),
        ("train", "--task Isaac-SAPG-Reorient"),
        ("train --task Isaac-SAPG-Reorent", "Did you mean 'Isaac-SAPG-Reorient'"),
        (f"{TRAIN} --algo spag", "Did you mean 'sapg'"),
        (f"{TRAIN} --algo cpo --agent rsl_rl_epo_cfg_entry_point", "contradicts"),
        (f"{TRAIN} --max_iteration 3", "Did you mean '--max_iterations'"),
        (f"{TRAIN} --headless --viz viser", "--headless contradicts --viz viser"),
        (f"{TRAIN} --num_envs 1e308", "at most 1e18"),
        (f"{TRAIN} env.scene.num_envs={'9' * 400}", "finite"),
        (f"{TRAIN} env.goal.lower={'[' * 2000}", "30 levels"),
        (f"{TRAIN} --video --video_length 1e9 --video_interval 1e9", "Lower --video_length"),
        (f"{TRAIN} --max_iterations 0", "at least 1"),
        (f"{TRAIN} --max_iterations 1 --max_env_steps 1e6", "not allowed with"),
        (f"{TRAIN} --num_envs 5", "6 policies cannot train in 5 environments"),
        (f"{TRAIN} --seed -5", "seed must be at least 0"),
        (f"{TRAIN} --device gpu", "Use cpu, cuda"),
        (f"{TRAIN} --device cuda:{torch.cuda.device_count()}", "was asked for"),
        (f"{TRAIN} --viz opengl", "Invalid --visualizer"),
        (f"{TRAIN} --video_length 10", "Add --video"),
        (f"{TRAIN} --video --video_interval 10", "at least the clip's length"),
        (f"{TRAIN} --external_callback no_such.module", "cannot be imported"),
        (f"{TRAIN} --run_dir run", "not the run.json and params/"),
        (f"{TRAIN} --distributed", "needs torchrun"),
        (f"{TRAIN} --keep_last 0", "at least 1"),
        (f"{TRAIN} --algo stock --checkpoint reorient presets=cpu_unaided", "cannot load a checkpoint of sapg"),
        (f"{TRAIN} agent.actor.noise_std_type=scalar", "agent.actor.noise_std_type has no effect"),
        (f"{TRAIN} agent.check_for_nan=false", "always checks"),
        (f"{TRAIN} agent.algo=cpo", "Use --algo"),
        (f"{TRAIN} agent.pbt.warmup=1", "Add --algo pbt"),
        (f"{TRAIN} --run_dir a --run_name b", "--run_name has no effect with --run_dir"),
        (f"{TRAIN} --log_project_name c", "no effect without --logger wandb"),
        (f"{TRAIN} --algo ppo agent.algorithm.entropy_scale=0.1", "no effect with one policy"),
        (f"{TRAIN} agent.algorithm.schedule=fixed agent.algorithm.desired_kl=0.1", "no effect with schedule=fixed"),
        (f"{TRAIN} --algo stock agent.algorithm.gamma=2", "at most 1"),
        (f"{TRAIN} --algo stock agent.algorithm.num_policies=2", "no setting algorithm.num_policies"),
        ("sweep", "required: file"),
        ("sweep missing.yaml", "no experiment file"),
        ("sweep notes.pt", "must hold 'key: value' settings"),
        ("sweep stock.pt", "not UTF-8 text"),
        ("sweep notes.pt --submit_script notes.pt", "no effect without --slurm"),
        ("sweep notes.pt --slurm --jobs 2", "not allowed with"),
        (f"{TRAIN} --run_dir notes.pt/run", "Cannot create the run folder"),
        (f"{TRAIN} --checkpoint alone.pt", "is for 3 observations"),
        (f"{TRAIN} agent.seed 3", "Unexpected argument 'agent.seed'"),
        (f"{TRAIN} agnet.seed=3", "Did you mean 'agent.seed'"),
        (f"{TRAIN} env.revision=1", "Leave it out"),
        (f"{TRAIN} physics=mujoco_cpu env.sim.physics.solver_cfg.nccdmax=4", "no effect without physics=newton_mjwarp"),
        (f"{TRAIN} physics=newton_mjwarp env.sim.physics.solver_cfg.nccdmax=0", "at least 1"),
        (f"{TRAIN} presets=cpuu", "Did you mean 'cpu'"),
        (f"{TRAIN} physics=newton_mjwrap", "Did you mean 'newton_mjwarp'"),
        (f"{TRAIN} agent.algorithm.num_polices=8", "Did you mean 'num_policies'"),
        (f"{TRAIN} agent.algoritm.num_policies=8", "Did you mean 'algorithm'"),
        (f"{TRAIN} agent.algorithm.num_policies=eight", "whole number"),
        (f"{TRAIN} agent.algorithm.gamma=1.2", "at most 1"),
        (f"{TRAIN} agent.algorithm.coupling.temperature=0.1", "cpo or ecpo"),
        (f"{TRAIN} agent.algorithm=3", "group of settings"),
        (f"{TRAIN} agent.actor=none", "cannot be none"),
        (f"{TRAIN} agent.num_steps_per_env=2.5", "whole number"),
        (f"{TRAIN} agent.num_steps_per_env=0", "at least 1"),
        (f"{TRAIN} agent.actor.hidden_dims=64", "list in square brackets"),
        (f"{TRAIN} agent.critic.hidden_dims=[64]", "no effect with a shared trunk"),
        (f"{TRAIN} agent.logger=tensorbord", "Did you mean 'tensorboard'"),
        (f"{TRAIN} agent.obs_groups.actor=[polcy]", "Did you mean 'policy'"),
        (f"{TRAIN} env.rewards.reech=1", "Did you mean 'reach'"),
        (f"{TRAIN} env.rewards.reach=high", "must be a number"),
        (f"{TRAIN} env.rewards.reach=1e999", "finite"),
        (f"{TRAIN} env.rewards.reach.x=1", "has no keys"),
        (f"{TRAIN} env.rewards=none", "cannot be none"),
        (f"{TRAIN} env.scene.table=none env.scene.object=none", "needs env.scene.object"),
        (f"{TRAIN} env.scene.num_envs=1.5", "whole number"),
        (f"{TRAIN} env.goal.lower=[0,0]", "must have 3 entries"),
        (f"{TRAIN} env.curriculum.factor=2", "at most 1"),
        (f"{TRAIN} env.object_families=[stick]", "Did you mean 'sticks'"),
        (f"{TRAIN} env.sim.dt=-1", "above 0"),
        (f"{TRAIN} env.sim.physics.num_substeps=0", "at least 1"),
        (f"{TRAIN} env.sim.physics.solver_cfg.njmax=0", "at least 1"),
        (f"{TRAIN} env.scene.robot.actuators.arm.stiffness=-1", "at least 0"),
        (f"{TRAIN} env.scene.robot.spawn.usd_path=missing.usd", "does not exist"),
        (f"{TRAIN} env.video_camera.resolution=[641,480]", "even"),
        ("train --task Isaac-Cartpole --algo epo --num_envs 16", "64 policies cannot train in 16"),
        ("train --task Isaac-Cartpole agent.torch_compile_mode=reduce_overhead", "Did you mean 'reduce-overhead'"),
        (f"{TRAIN} agent.algorithm.micro_batch_size=0", "at least 1"),
        (f"{TRAIN} presets=paper env.goal.oriented=false", "env.observation_space=99"),
        ("train --task Isaac-SAPG-Throw env.scene.bucket=none", "needs env.scene.bucket"),
        ("train --task Isaac-SAPG-Anymal env.joint_scale_range=[2,1]", "must be (low, high)"),
        ("train --task Isaac-SAPG-Parkour env.scene.terrain.terrain_generator.kinds=[gap]", "Did you mean 'gaps'"),
        ("train --task Isaac-SAPG-Parkour env.scene.terrain.terrain_generator.num_levels=12", "at most 11"),
        ("train --task Isaac-SAPG-Humanoid env.gears.knee=0", "above 0"),
        ("train --task Isaac-SAPG-ShadowHand env.scene.wrenches=none", "needs env.scene.wrenches"),
        ("train --task Isaac-SAPG-FrankaPush env.min_separation=1", "at most 0.25"),
        ("train --task Isaac-Cartpole-Camera agent.actor.latent_layr=mlp.0", "no setting agent.actor.latent_layr"),
        ("evaluate --checkpoint run --policy_id leader", "such as 0,2, or all"),
        ("evaluate --checkpoint run --policy_id 0,6", "at most 5"),
        ("evaluate --checkpoint run --tolerance -1", "above 0"),
        ("evaluate --checkpoint run --episodes 0", "at least 1"),
        ("evaluate --checkpoint run --output run/model_3.pt", ".json"),
        ("evaluate --checkpoint reorient --num_envs 1e9", "Lower --num_envs to under"),
        ("evaluate --checkpoint reorient --episodes 1e9", "over the limit of 10,000,000"),
        ("evaluate --checkpoint reorient env.curriculum.interval=5", "keeps the tolerance fixed"),
        ("evaluate --checkpoint reorient env.curriculum.final_tolerance=0.05", "keeps the tolerance fixed"),
        ("evaluate --checkpoint reorient --tolerance 1 env.curriculum.initial_tolerance=2", "contradicts --tolerance"),
        ("play --checkpoint reorient env.scene.num_envs=1e9", "Lower --num_envs to under"),
        ("play --checkpoint reorient --video --video_length 1e9", "Lower --video_length"),
        ("play --checkpoint reorient env.video_camera.fov=20", "Add --video"),
        ("play", "There is no run under"),
        ("play --checkpoint run/model_4.pt", "Did you mean 'run/model_3.pt'"),
        ("play --checkpoint empty", "holds no model_"),
        ("play --checkpoint notes.pt", "not a checkpoint"),
        ("play --checkpoint stock.pt", "Pass --task"),
        ("play --checkpoint alone.pt", "Pass --task"),
        ("play --checkpoint run env.start_bank.share=0.1", "is for training"),
        ("play --checkpoint damaged", "run.json is damaged"),
        ("play --checkpoint run --policy_id 6", "at most 5"),
        ("play --checkpoint run agent.algorithm.num_policies=3", "checkpoint defines the agent"),
        ("play --checkpoint run", "3 observations and 2 actions"),
    ],
)
def test_error(command, expected, folder, monkeypatch, capsys):
    def no_simulator(*args):
        pytest.fail("the simulator was started")

    monkeypatch.setattr("isaaclab_sapg.envs.isaac_lab.experiment.launch_simulation", no_simulator)
    monkeypatch.chdir(folder)
    before = sorted(folder.rglob("*"))
    assert main(command.split()) == 2
    message = capsys.readouterr().err.strip().splitlines()[-1]
    assert message.startswith("error: ")
    assert expected in message
    assert len(message) < 400
    assert sorted(folder.rglob("*")) == before
