import torch
from isaaclab.envs import mdp

from isaaclab_sapg.tasks import Term, floored
from isaaclab_sapg.tasks.anymal.env import AnymalEnv


class Env(AnymalEnv):
    def _observe(self) -> dict:
        policy = super()._observe()["policy"]
        policy["joint_effort"] = Term(self.unless_fresh(mdp.joint_effort(self)), scale=0.01)
        # A robot cannot measure these two, so only the critic gets them.
        mass = self.robot.data.body_mass.torch[:, 0].to(self.device)
        return {"policy": policy, "privileged": {"base_lin_vel": policy.pop("base_lin_vel"), "mass": Term(mass, 0.05)}}

    def _score_step(self, diverged: torch.Tensor) -> tuple:
        terms, terminated, timed_out = super()._score_step(diverged)
        terms["tilt"] = self.cfg.tilt_weight * self.step_dt * mdp.flat_orientation_l2(self)
        return floored(terms), terminated, timed_out
