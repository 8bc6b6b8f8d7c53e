"""Says in words where an ensemble is not working as one, and which key to change."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .groups import Group
from .runs import ESS, RATIO_DEVIATION, Run

_PREFIX = "agent.algorithm."

_LEAST_ESS, _LEAST_GAIN = 0.05, 1.25
"""The leader's own rows give an effective sample size of 1/M. The followers' should add a quarter to that."""

_LEAST_DEVIATION = 0.05
"""One update at rsl_rl's default ``desired_kl`` moves a policy by a mean |1 - ratio| of about 0.1."""


def findings(group: Group) -> list[str]:
    """Return a sentence for each fault that any of the group's runs has at its end."""
    sentences = []
    for check in (_wasted_followers, _identical_followers, _no_generation, _no_round):
        found = [text for run in group.runs if _setting(run, "num_policies") > 1 for text in check(run)]
        if found:
            sentences.append(f"In {len(found)} of {len(group.runs)} run(s), {found[0]}")
    return sentences


def _setting(run: Run, key: str) -> Any:
    return run.settings.get(_PREFIX + key, 0)


def _key(run: Run, key: str) -> str:
    return f"{_PREFIX}{key} (now {_setting(run, key):g})"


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
