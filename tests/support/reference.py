"""The papers' equations written out row by row in float64, sharing no code with the learner."""

import numpy as np
from scipy.special import expit
from scipy.stats import norm


def array(tensor):
    return tensor.detach().double().numpy().copy()


class Net:
    """One model from its state dict, with the latent concatenated to the input."""

    def __init__(self, model):
        self.p = {key.removeprefix("model."): array(value) for key, value in model.state_dict().items()}
        self.obs_clip = getattr(model.model.obs_normalizer, "limit", None)
        self.layers = sorted(int(key.split(".")[1]) for key in self.p if key.startswith("mlp.") and "weight" in key)

    def features(self, obs, policy, state):
        p = self.p
        x = (obs - p["obs_normalizer._mean"][0]) / (p["obs_normalizer._std"][0] + 0.01)
        if self.obs_clip:
            x = x.clip(-self.obs_clip, self.obs_clip)
        x = np.concatenate((x, p["latents"][policy]))
        if state is not None:
            state = state.copy()
            for layer in range(state.shape[1]):
                x = self._cell(layer, x, state)
            if "rnn_norm.weight" in p:
                x = (x - x.mean()) / np.sqrt(x.var() + 1e-5) * p["rnn_norm.weight"] + p["rnn_norm.bias"]
        for layer in self.layers[:-1]:
            x = p[f"mlp.{layer}.weight"] @ x + p[f"mlp.{layer}.bias"]
            x = np.where(x > 0, x, np.expm1(x))
        return x, state

    def head(self, x):
        return self.p[f"mlp.{self.layers[-1]}.weight"] @ x + self.p[f"mlp.{self.layers[-1]}.bias"]

    def _cell(self, layer, x, state):
        a, b = (
            self.p[f"rnn.rnn.weight_{side}_l{layer}"] @ vector + self.p[f"rnn.rnn.bias_{side}_l{layer}"]
            for side, vector in (("ih", x), ("hh", state[0, layer]))
        )
        if len(state) == 2:
            i, f, g, o = np.split(a + b, 4)
            state[1, layer] = expit(f) * state[1, layer] + expit(i) * np.tanh(g)
            state[0, layer] = expit(o) * np.tanh(state[1, layer])
        else:
            (ar, az, an), (br, bz, bn) = np.split(a, 3), np.split(b, 3)
            z = expit(az + bz)
            state[0, layer] = (1 - z) * np.tanh(an + expit(ar + br) * bn) + z * state[0, layer]
        return state[0, layer].copy()


class Snapshot:
    """A collected rollout and the network as it is now."""

    def __init__(self, alg, last_obs):
        storage = alg.storage
        self.nets = [Net(model) for model in alg.network.models]
        self.obs = [
            np.concatenate(
                [
                    np.concatenate((array(storage.observations[g]), array(last_obs[g])[None]))
                    for g in m.model.obs_groups
                ],
                -1,
            )
            for m in alg.network.models
        ]
        self.starts = [None if state is None else array(state) for state in storage.start_states]
        self.value_head = [array(p) for p in alg.critic.parameters()] if alg.cfg.shared_trunk else None
        self.actions = array(storage.actions)
        self.rewards, self.dones, self.time_outs = (
            array(x)[..., 0] for x in (storage.rewards, storage.dones, storage.time_outs)
        )
        self.std = np.exp(self.nets[0].p["distribution.log_std_param"])

    def window(self, env, policy):
        """Return the means, the log-probabilities of the stored actions, and the critic's T + 1 outputs."""
        trunks = []
        for net, obs, start in zip(self.nets, self.obs, self.starts, strict=True):
            state, steps = None if start is None else start[:, :, env], []
            for t in range(len(obs)):
                x, state = net.features(obs[t, env], policy, state)
                steps.append(x)
                if state is not None and t < len(self.dones) and self.dones[t, env]:
                    state = state * 0
            trunks.append(steps)
        means = np.array([self.nets[0].head(x) for x in trunks[0][:-1]])
        if self.value_head:
            values = [(self.value_head[0] @ x + self.value_head[1])[0] for x in trunks[0]]
        else:
            values = [self.nets[1].head(x)[0] for x in trunks[1]]
        return means, norm.logpdf(self.actions[:, env], means, self.std[policy]).sum(1), np.array(values)


def n_step(rewards, dones, values, gamma, n):
    targets = []
    for t in range(len(rewards)):
        total, k = 0.0, t
        while True:
            total += gamma ** (k - t) * rewards[k]
            k += 1
            if dones[k - 1]:
                break
            if k - t == n or k == len(rewards):
                total += gamma ** (k - t) * values[k]
                break
        targets.append(total)
    return np.array(targets)


def gae(rewards, dones, values, gamma, lam):
    deltas = rewards + gamma * (1 - dones) * values[1:] - values[:-1]
    steps = len(rewards)
    return np.array(
        [
            sum((gamma * lam) ** (k - t) * deltas[k] for k in range(t, steps) if not dones[t:k].any())
            for t in range(steps)
        ]
    )


def clipped_objective(ratio, mu, advantage, epsilon):
    return -np.minimum(ratio * advantage, np.clip(ratio, mu * (1 - epsilon), mu * (1 + epsilon)) * advantage)
