"""Says in words why a run is not learning, or where an ensemble is not working as one, and which key to change."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .groups import Group
from .runs import CURRICULUM, ESS, EXPLAINED, NOISE, RATE, RATIO_DEVIATION, SATURATED, Run

_PREFIX = "agent.algorithm."

_LEAST_ESS, _LEAST_GAIN = 0.05, 1.25
"""The leader's own rows give an effective sample size of 1/M. The followers' should add a quarter to that."""

_LEAST_DEVIATION = 0.05
"""One update at rsl_rl's default ``desired_kl`` moves a policy by a mean |1 - ratio| of about 0.1."""


_LEAST_POINTS = 20
"""A shorter run has had no time to learn, or to go wrong."""
_MOST_SATURATED, _LEAST_NOISE, _LEAST_EXPLAINED, _LEAST_RATE = 0.8, 0.02, 0.1, 1.01e-5


def findings(group: Group) -> list[str]:
    """Return a sentence for each fault that any of the group's runs has at its end."""
    sentences = []
    of_ensembles = _wasted_followers, _identical_followers, _no_generation, _no_round
    for check in (_flat_score, _saturated_actions, _collapsed_rate, _collapsed_noise, _useless_critic, *of_ensembles):
        runs = [run for run in group.runs if check not in of_ensembles or _setting(run, "num_policies") > 1]
        found = [text for run in runs for text in check(run)]
        if found:
            sentences.append(f"In {len(found)} of {len(group.runs)} run(s), {found[0]}")
    return sentences


def _setting(run: Run, key: str) -> Any:
    return run.settings.get(_PREFIX + key, 0)


def _key(run: Run, key: str) -> str:
    return f"{_PREFIX}{key} (now {_setting(run, key) or 0:g})"


def _late(run: Run, tag: str) -> float:
    """Return the median over the run's last quarter, or NaN if the run is too short."""
    values = run.curve(tag)[-1]
    return float(np.median(values[-len(values) // 4 :])) if len(values) >= _LEAST_POINTS else math.nan


def _flat_score(run: Run) -> Iterator[str]:
    """A run from a checkpoint may have nothing left to gain, and a curriculum holds the score down as it tightens."""
    values = run.curve("return")[-1]
    is_harder = any(len({*own.values()}) > 1 for tag, own in run.logs.scalars.items() if tag.startswith(CURRICULUM))
    if len(values) < _LEAST_POINTS or run.start or is_harder or run.biased_until > run.num_iterations / 4:
        return
    first, last = values[: len(values) // 10].mean(), _late(run, "return")
    if last - first <= 0.05 * abs(first) + values[len(values) // 2 :].std():
        yield (
            f"the return is flat: {first:.3g} at first, and {last:.3g} at the end. See which reward terms move, and"
            f" why episodes end. Then change the reward, or {_key(run, 'learning_rate')}."
        )


def _saturated_actions(run: Run) -> Iterator[str]:
    if (share := _late(run, SATURATED)) > _MOST_SATURATED:
        remedy = "Widen agent.clip_actions, or the task's action scale"
        if _late(run, NOISE) > 2 * (run.settings.get("agent.clip_actions") or 1):
            remedy = f"Lower {_key(run, 'entropy_coef')} or agent.actor.distribution_cfg.init_std"
        elif f"{_PREFIX}bounds_loss_coef" in run.settings:
            remedy = f"Raise {_key(run, 'bounds_loss_coef')}"
        yield f"{share:.0%} of the actions are saturated, so a change in the policy changes little. {remedy}."


def _collapsed_rate(run: Run) -> Iterator[str]:
    if str(_setting(run, "schedule")).startswith("adaptive") and (rate := _late(run, RATE)) < _LEAST_RATE:
        yield f"the learning rate has collapsed to {rate:.1g}. Raise {_key(run, 'desired_kl')}."


def _collapsed_noise(run: Run) -> Iterator[str]:
    if f"{_PREFIX}entropy_coef" in run.settings and (noise := _late(run, NOISE)) < _LEAST_NOISE:
        yield (
            f"the action noise has collapsed to {noise:.2g}, so the policy no longer explores. Raise"
            f" {_key(run, 'entropy_coef')} or agent.actor.distribution_cfg.init_std."
        )


def _useless_critic(run: Run) -> Iterator[str]:
    if (explained := _late(run, EXPLAINED)) < _LEAST_EXPLAINED:
        remedy = "Show it more of the state with agent.obs_groups.critic"
        if not _setting(run, "value_normalization"):
            remedy += f", or set {_PREFIX}value_normalization=true"
        remedy += f", or raise {_key(run, 'value_loss_coef')}"
        yield f"the critic explains nothing (explained variance {explained:.2f}). {remedy}."


def _wasted_followers(run: Run) -> Iterator[str]:
    if (ess := run.final(ESS)) < max(_LEAST_ESS, _LEAST_GAIN / _setting(run, "num_policies")):
        remedy = "Pull them towards it with --algo cpo"
        if _setting(run, "coupling.beta"):
            remedy = f"Lower {_key(run, 'coupling.temperature')}"
        for key in ("entropy_scale", "discriminator.reward_scale"):
            remedy += f", or lower {_key(run, key)}" if _setting(run, key) else ""
        yield (
            f"the effective sample size has collapsed to {ess:.2f}: the followers are so far from the leader that it"
            f" learns next to nothing from them. {remedy}."
        )


def _identical_followers(run: Run) -> Iterator[str]:
    if (deviation := run.final(RATIO_DEVIATION)) < _LEAST_DEVIATION:
        causes = {"latent_dim": not _setting(run, "latent_dim"), "coupling.temperature": _setting(run, "coupling.beta")}
        key = next((key for key, applies in causes.items() if applies), "entropy_scale")
        yield (
            f"the followers are all but identical to the leader (mean |1 − ratio| {deviation:.3f}), so they explore no"
            f" more than PPO does. Raise {_key(run, key)}."
        )


def _no_round(run: Run) -> Iterator[str]:
    if "agent.pbt.warmup" in run.settings and run.is_finished and not run.births:
        steps = run.num_iterations * run.steps_per_iteration // _setting(run, "num_policies")
        yield (
            f"PBT replaced no learner. Each made {steps:,} steps. Lower agent.pbt.warmup (now"
            f" {run.settings['agent.pbt.warmup']:,}) and agent.pbt.interval."
        )


def _no_generation(run: Run) -> Iterator[str]:
    if not _setting(run, "evolution.num_replaced") or run.births:
        return
    for key in ("evolution.warmup", "evolution.interval"):
        if run.num_iterations < _setting(run, key):
            if run.is_finished:
                yield f"evolution never fired in the run's {run.num_iterations} iterations. Lower {_key(run, key)}."
            return
    yield (
        f"evolution never fired. Lower {_key(run, 'evolution.spread')} if the followers score alike, or"
        f" {_key(run, 'evolution.min_episodes')} if episodes are long."
    )
