"""An export of a manager-based task has the robot's nominal values, and its motors' own limits."""

import pytest
from isaaclab.actuators import DCMotorCfg
from isaaclab.envs import ManagerBasedRLEnv, mdp
from isaaclab.managers import EventTermCfg

from isaaclab_sapg.envs.providers import load_experiment
from isaaclab_sapg.training.metadata import policy_metadata
from tests.support.cartpole import write_cartpole

pytestmark = pytest.mark.integration


def shift_joint_zeros(env, env_ids):
    env.scene["robot"].data.default_joint_pos.torch.add_(0.05)
    env.action_manager.get_term("joint_effort")._offset += 0.05


@pytest.fixture(scope="module")
def info(tmp_path_factory):
    usd = write_cartpole(tmp_path_factory.mktemp("robot") / "cartpole.usda")
    overrides = [f"env.scene.robot.spawn.usd_path={usd}", "env.scene.ground=none", "env.scene.num_envs=2"]
    cfg = load_experiment("Isaac-Cartpole", "ppo", None, overrides, "cpu").env_cfg
    cart = ["slider_to_cart"]
    cfg.scene.robot.init_state.joint_pos["slider_to_cart"] = 0.25
    motor = {"saturation_effort": 40.0, "actuator_effort_limit": 30.0, "actuator_velocity_limit": 10.0}
    cfg.scene.robot.actuators["cart_actuator"] = DCMotorCfg(joint_names_expr=cart, stiffness=5.0, damping=1.0, **motor)
    cfg.actions.joint_effort = mdp.JointPositionActionCfg(asset_name="robot", joint_names=cart)
    cfg.events.shift = EventTermCfg(func=shift_joint_zeros, mode="startup")
    env = ManagerBasedRLEnv(cfg)
    try:
        env.reset()
        return policy_metadata(env, {}, ["policy"])
    finally:
        env.close()


def test_a_shifted_joint_zero_does_not_reach_the_file(info):
    assert info["default_joint_pos"][info["joint_names"].index("slider_to_cart")] == 0.25
    assert info["actions"][0]["offset"] in (0.25, [0.25])


def test_the_effort_limit_is_the_motors(info):
    assert info["joint_effort_limits"][info["joint_names"].index("slider_to_cart")] == 30
