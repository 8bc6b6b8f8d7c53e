"""One policy beside rsl_rl's own PPO, from the same weights and on the same batches."""

import torch
from rsl_rl.runners import OnPolicyRunner

from tests.support.toy import ToyEnv, collect, make_runner


def twins(cfg, env=ToyEnv):
    ours = make_runner("ppo", env=env(), base=cfg)
    stock = OnPolicyRunner(env(), cfg)
    ours.alg.load(stock.alg.save(), None, strict=True)
    return ours, stock


def iterate(runner, seed):
    torch.manual_seed(seed)
    collect(runner)
    return runner.alg.update()


def assert_same(ours, stock, read, atol=2e-5, rtol=1e-4):
    for name in ("actor", "critic"):
        theirs = dict(getattr(stock.alg, name).named_parameters())
        mine = dict(getattr(ours.alg, name).model.named_parameters())
        assert mine.keys() == theirs.keys()
        for key, parameter in theirs.items():
            torch.testing.assert_close(read(mine[key]).view_as(parameter), read(parameter), atol=atol, rtol=rtol)
