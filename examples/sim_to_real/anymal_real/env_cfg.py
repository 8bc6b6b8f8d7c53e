from dataclasses import replace

from isaaclab.envs import mdp
from isaaclab.managers import EventTermCfg, SceneEntityCfg
from isaaclab.utils import configclass

from isaaclab_sapg.tasks.anymal import agents, env_cfg

AGENTS = replace(agents.AGENTS["Anymal"], critic_groups=("policy", "privileged"))
PAYLOAD = {"asset_cfg": SceneEntityCfg("robot", body_names="base"), "mass_distribution_params": (-5.0, 5.0)}


@configclass
class EventsCfg:
    payload = EventTermCfg(func=mdp.randomize_rigid_body_mass, mode="startup", params=PAYLOAD | {"operation": "add"})


@configclass
class EnvCfg(env_cfg.AnymalEnvCfg):
    observation_space: int = 48 - 3 + 12  # Of the policy group.
    events: EventsCfg = EventsCfg()
    tilt_weight: float = -5.0
