"""Every rsl_rl PPO config that Isaac Lab registers becomes an ensemble."""

import copy

import gymnasium as gym
import isaaclab_tasks  # noqa: F401
import pytest
import torch
from isaaclab.utils import to_dict
from isaaclab_rl.rsl_rl import handle_deprecated_rsl_rl_cfg
from isaaclab_tasks.utils import load_cfg_from_registry
from isaaclab_tasks.utils.hydra import collect_presets, resolve_presets
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

from isaaclab_sapg import EnsembleRunner, to_ensemble
from tests.support.toy import ToyEnv
from tests.support.twins import assert_same, iterate, twins

pytestmark = pytest.mark.integration


def configs(task, key="rsl_rl_cfg_entry_point"):
    """Return the registered config, or each of its alternatives, as training dicts."""
    cfg = copy.deepcopy(load_cfg_from_registry(task, key))  # Some are instances, which the calls below change.
    alternatives = collect_presets(cfg).get("", {"": cfg}).values()
    return [to_dict(handle_deprecated_rsl_rl_cfg(resolve_presets(each), "5.5.1")) for each in alternatives]


def is_isaac_labs(task):
    """Other tests register tasks too."""
    return task.startswith("Isaac") and "-SAPG-" not in task


def test_none_is_refused():
    entries = [(task, key) for task, spec in gym.registry.items() for key in spec.kwargs if key.startswith("rsl_rl")]
    found = [cfg for task, key in entries if is_isaac_labs(task) for cfg in configs(task, key)]
    converted = [to_ensemble(cfg, "cpo") for cfg in found if cfg["class_name"] != "DistillationRunner"]
    assert len(converted) >= 110
    assert sum(bool(cfg["algorithm"]["symmetry_cfg"]) for cfg in converted) >= 7


class ShapedEnv(ToyEnv):
    """Noise in the groups that a config reads. The tasks themselves would download their robots."""

    def __init__(self, cfg):
        super().__init__(12)
        self.num_actions = sum(cfg["actor"].get("task_action_dims", [2]))
        self.groups = sorted({group for groups in cfg["obs_groups"].values() for group in groups})
        self.images = set(cfg["obs_groups"]["actor"][-1:]) if "cnn_cfg" in cfg["actor"] else set()
        self.one_hot = cfg["algorithm"].get("task_encoding_slice")

    def get_observations(self):
        obs = {group: self._draw(*((1, 64, 64) if group in self.images else (80,))) for group in self.groups}
        for group in obs.values() if self.one_hot else ():
            start, end = self.one_hot
            group[:, start:end] = torch.eye(end - start)[torch.arange(12) % (end - start)]
        return TensorDict(obs, [12])

    def reward(self, actions):
        return actions.sum(1) * (1 + torch.arange(12) % 3)


@pytest.mark.parametrize(
    "task",
    [
        "Isaac-Reorient-KukaAllegro-Camera",
        "IsaacContrib-UR10-Particle-Push",
        "IsaacContrib-Keyboard-SO101",
        "IsaacContrib-Multitask-Manipulation",
    ],
)
def test_those_with_classes_of_their_own_equal_stock_with_one_policy_and_train_with_six(task, tmp_path):
    cfg = configs(task)[0] | {"num_steps_per_env": 8, "torch_compile_mode": None}
    cfg["algorithm"] |= {"num_mini_batches": 1, "num_learning_epochs": 1, "use_mixed_precision": False}
    ours, stock = twins(cfg, lambda: ShapedEnv(cfg))
    iterate(ours, 0), iterate(stock, 0)
    # TaskBalancedPPO divides by the deviation of n rows, and we then by that of n - 1.
    assert_same(ours, stock, lambda parameter: parameter.grad, rtol=2e-2 if "Multitask" in task else 1e-3, atol=2e-4)

    runner = EnsembleRunner(ShapedEnv(cfg), to_ensemble(cfg, "cpo"))
    runner.learn(2)
    runner.export_policy_to_rsl_rl(tmp_path, policy_id=2)
    stock = OnPolicyRunner(ShapedEnv(cfg), cfg)
    stock.load(tmp_path / "policy_rsl_rl.pt")
    obs = runner.env.get_observations()
    torch.testing.assert_close(stock.get_inference_policy()(obs), runner.get_inference_policy(policy_id=2)(obs))
    assert not torch.equal(runner.get_inference_policy()(obs), runner.get_inference_policy(policy_id=2)(obs))
