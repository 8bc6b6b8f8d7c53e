"""Configs that reach rsl_rl's other models and features, and the user's code for them."""

import torch
from rsl_rl.models import MLPModel, RNNModel
from rsl_rl.modules import MLP, GaussianDistribution
from tensordict import TensorDict

from tests.support.toy import ToyEnv, ppo_cfg


class CameraEnv(ToyEnv):
    """Also shows the best action as the brightness of the two halves of an image."""

    def get_observations(self):
        halves = self.state[:, None, :2].repeat_interleave(3, dim=2)
        return super().get_observations().set("camera", halves[:, :, None].repeat(1, 1, 6, 1))


class Gated(MLPModel):
    """A user's model with a forward of its own, a keyword of its own, and no `mlp`."""

    def __init__(self, obs, obs_groups, obs_set, output_dim, distribution_cfg=None, width=16):
        super().__init__(obs, obs_groups, obs_set, output_dim, distribution_cfg=distribution_cfg)
        del self.mlp
        self.gate, self.body = torch.nn.Linear(self.obs_dim, width), MLP(self.obs_dim, width, [width])
        self.out = torch.nn.Linear(width, output_dim)

    def forward(self, obs, masks=None, hidden_state=None, stochastic_output=False):
        x = self.get_latent(obs)
        output = self.out(self.gate(x).sigmoid() * self.body(x))
        if not stochastic_output:
            return output
        self.distribution.update(output)
        return self.distribution.sample()


class EncodedRNN(RNNModel):
    """A user's model with a layer in front of its memory."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.encoder = torch.nn.Linear(self.obs_dim, self.obs_dim)

    def get_latent(self, obs, masks=None, hidden_state=None):
        return self.rnn(self.encoder(MLPModel.get_latent(self, obs)).tanh(), masks, hidden_state).squeeze(0)


class Squashed(GaussianDistribution):
    """A user's distribution. Without noise, its action is not its mean."""

    def deterministic_output(self, mlp_output):
        return (3 * mlp_output).tanh()


def mirror(env, obs=None, actions=None):
    """ToyEnv's best action changes sign, or swaps its entries, with the observation. That gives two images."""
    if obs is not None:
        swapped = TensorDict({key: x[:, [1, 0, 2]] if key == "policy" else x for key, x in obs.items()}, obs.batch_size)
        obs = torch.cat((obs, obs.apply(torch.neg), swapped))
    return obs, None if actions is None else torch.cat((actions, -actions, actions.flip(1)))


def variant_cfg(name, **algorithm):
    """Return a config that stock rsl_rl trains on CameraEnv."""
    cfg = ppo_cfg("lstm" if name == "user_rnn" else "mlp", **algorithm)
    models = cfg["actor"], cfg["critic"]
    if name in ("cnn", "shared_cnn"):
        cfg["obs_groups"] = {"actor": ["secret", "camera"], "critic": ["secret", "camera"]}
        cfg["algorithm"]["share_cnn_encoders"] = name == "shared_cnn"
        for model in models:
            model |= {"class_name": "CNNModel", "cnn_cfg": {"output_channels": [4], "kernel_size": 3, "stride": 3}}
    if name == "beta":
        cfg["actor"]["distribution_cfg"] = {"class_name": "BetaDistribution", "action_range": (-2.0, 2.0)}
    if name == "heteroscedastic":
        cfg["actor"]["distribution_cfg"]["class_name"] = "HeteroscedasticGaussianDistribution"
    if name == "user_model":
        cfg["critic"] = {"class_name": f"{__name__}:Gated", "width": 24}
        cfg["actor"] = cfg["critic"] | {"distribution_cfg": cfg["actor"]["distribution_cfg"]}
    if name == "user_rnn":
        for model in models:
            model |= {"class_name": EncodedRNN, "rnn_num_layers": 1}
    if name == "rnd":
        cfg["obs_groups"]["rnd_state"] = ["secret"]
        sizes = {"num_outputs": 3, "predictor_hidden_dims": [8], "target_hidden_dims": [8]}
        schedule = {"mode": "linear", "initial_step": 4, "final_step": 40, "final_value": 0.05}
        normalized = {"state_normalization": True, "reward_normalization": True}
        cfg["algorithm"]["rnd_cfg"] = {"weight": 0.4, "weight_schedule": schedule, **sizes, **normalized}
    if name.startswith("symmetry"):
        cfg["algorithm"]["symmetry_cfg"] = {
            "data_augmentation_func": mirror,
            "use_data_augmentation": name != "symmetry_loss",
            "use_mirror_loss": name != "symmetry_rows",
            "mirror_loss_coeff": 0.7,
        }
    return cfg


VARIANTS = ["cnn", "shared_cnn", "beta", "heteroscedastic", "user_model", "user_rnn", "rnd", "symmetry"]
