"""Learning curves of the official code on Reorient, to hold a user's run against.

They are means over 3 to 5 seeds of the training logs published with the code of Wang, Su, Gupta and Pathak,
"Evolutionary Policy Optimization". Those runs used Isaac Gym and 24,576 environments. None of them is ours.
"""

from __future__ import annotations

from .runs import Run

TASK, METRIC = "Isaac-SAPG-Reorient", "successes"

STEPS = (2e8, 5e8, 1e9, 2e9, 3e9, 5e9)
SUCCESSES = {
    ("PPO", 1): (0.03, 0.53, 1.83, 0.63, 0.88, 0.97),
    ("SAPG", 6): (0.16, 2.33, 2.96, 3.63, 5.47, 14.3),
    ("EPO", 8): (0.09, 0.37, 2.73, 3.00, 3.89, 7.5),
    ("EPO", 16): (0.06, 0.44, 2.98, 4.31, 8.59, 20.7),
    ("EPO", 32): (0.05, 0.75, 5.50, 10.7, 18.3, 28.1),
    ("EPO", 64): (0.03, 1.21, 8.24, 12.9, 21.7, 29.9),
}
"""Successes per episode at :data:`STEPS`, by the method and its number of policies."""

TOO_EARLY = 3e8
"""Before this many steps, even the official SAPG has at most half a success per episode."""
DECIDED = 1e9
"""By this many, every official curve has passed 1."""

CAPTION = (
    "Dashed: the official code in Isaac Gym with 24,576 environments, as means of 3 to 5 seeds from the logs published"
    " with “Evolutionary Policy Optimization” (Wang, Su, Gupta and Pathak). They were not measured with this package."
    " In the shaded part it is too early to judge a run. Scores linger near 3, where the tolerance tightens."
)


def curves_for(runs: list[Run]) -> dict[str, tuple[float, ...]]:
    """Return by label the curves of PPO, SAPG and EPO's usual population, and of any other that these runs evolve."""
    evolved = [run for run in runs if run.settings.get("agent.algorithm.evolution.num_replaced")]
    sizes = {run.settings["agent.algorithm.num_policies"] for run in evolved}
    return {
        f"official {method}" + f", {size} policies" * (size > 1): values
        for (method, size), values in SUCCESSES.items()
        if method != "EPO" or size in {64, *sizes}
    }
