"""Reorient's runs are drawn beside the official code's curves."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from isaaclab_sapg.experiments.report.comparison import compare
from isaaclab_sapg.experiments.report.events import Logs
from isaaclab_sapg.experiments.report.figures import draw
from isaaclab_sapg.experiments.report.look import PlotStyle
from isaaclab_sapg.experiments.report.runs import Run


def official_plot(task, algo, num_policies, steps, tag="Ensemble/leader_successes", name="official"):
    scalars = defaultdict(dict, {name: dict.fromkeys(range(100), 2.0) for name in ("Perf/total_fps", tag)})
    settings = {"agent.algorithm.num_policies": num_policies, "agent.max_iterations": 100}
    settings["agent.algorithm.evolution.num_replaced"] = int(algo == "epo")
    run = Run("run", Path("run"), Logs(scalars=scalars), task, algo, settings, steps // 100)
    return next((plot for plot in draw(*compare([run], None), PlotStyle()) if plot.name == name), None)


def legend(plot):
    return [text.get_text() for text in plot.figure.legends[0].texts]


@pytest.mark.parametrize("steps", [3 * 10**7, 2 * 10**10])
def test_both_the_run_and_the_official_curves_are_in_view(steps):
    plot = official_plot("Isaac-SAPG-Reorient", "sapg", 6, steps)
    assert legend(plot) == ["sapg", "official PPO", "official SAPG, 6 policies", "official EPO, 64 policies"]
    first = official_plot("Isaac-SAPG-Reorient", "sapg", 6, steps, name="official early")
    assert "Evolutionary Policy Optimization" in first.caption
    (early,), (whole,) = first.figure.axes, plot.figure.axes
    np.testing.assert_array_equal(early.lines[-2].get_xydata(), [(2e8, 0.16), (5e8, 2.33), (1e9, 2.96)])
    assert early.lines[0].get_xdata()[-1] == min(steps, 1e9)
    assert 1e9 <= early.get_xlim()[1] < 1.1e9
    assert whole.get_xlim()[1] >= max(steps, 5e9)
    # EPO's paper gives 29.8 at the end, and the logs agree with it to within 1.
    assert whole.lines[-1].get_ydata()[-1] == pytest.approx(29.8, abs=1)


def test_a_smaller_population_gets_its_own_curve():
    assert "official EPO, 16 policies" in legend(official_plot("Isaac-SAPG-Reorient", "epo", 16, 10**9))


def test_other_tasks_and_runs_without_successes_get_none():
    assert official_plot("Isaac-SAPG-TwoArm-Reorient", "sapg", 6, 10**9) is None
    assert official_plot("Isaac-SAPG-Reorient", "stock", 1, 10**9, "Train/mean_reward") is None
