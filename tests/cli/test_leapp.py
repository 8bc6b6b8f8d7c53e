"""Isaac Lab's LEAPP export traces a task together with its policy, and looks for the policy's `.rnn`."""

import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch

from isaaclab_sapg.cli import main
from tests.support.cartpole import write_cartpole
from tests.support.leapp_task import TASK

pytestmark = pytest.mark.integration


def test_the_exported_graph_acts_as_the_recurrent_leader(tmp_path):
    run, module = tmp_path / "run", "tests.support.leapp_task"
    task = ["--task", TASK, "--device", "cpu", f"env.scene.robot.spawn.usd_path={write_cartpole(tmp_path / 'a.usda')}"]
    train = f"env.scene.ground=none --external_callback {module}.register --num_envs 12 --max_iterations 2".split()
    assert main(["train", *task, *train, "--run_dir", str(run)]) == 0
    assert main(["play", "--checkpoint", str(run), "--num_envs", "1", "--num_steps", "1"]) == 0
    export = ["env.scene.ground=null", "agent.device=cpu", "--disable_graph_visualization"]
    subprocess.run([sys.executable, "-m", module, *task, *export, "--checkpoint", run / "model_1.pt"], check=True)

    leader = torch.jit.load(run / "exported/policy.pt")
    graph = onnxruntime.InferenceSession(run / TASK / f"{TASK}.onnx")
    state = [np.zeros((1, 1, 4), np.float32)] * 2
    for pos, vel in np.random.default_rng(0).normal(size=(5, 2, 1, 2)).astype(np.float32):
        inputs = {f"actor_state_{index}_in": part for index, part in enumerate(state)}
        inputs |= {"robot_joint_pos": pos, "robot_joint_vel": vel}
        effort, *state = graph.run(["joint_effort", "actor_state_0_out", "actor_state_1_out"], inputs)
        action = leader(torch.from_numpy(np.hstack([pos, vel]))).detach()
        # The task's default pose is zero, and an action of 1 is 100 N.
        np.testing.assert_allclose(effort, 100 * action, rtol=1e-4, atol=1e-4)
