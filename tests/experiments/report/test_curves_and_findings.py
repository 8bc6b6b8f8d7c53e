import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from isaaclab_sapg.experiments.report.comparison import compare
from isaaclab_sapg.experiments.report.curves import curve_panel
from isaaclab_sapg.experiments.report.events import Logs
from isaaclab_sapg.experiments.report.findings import findings
from isaaclab_sapg.experiments.report.look import PlotStyle
from isaaclab_sapg.experiments.report.runs import Run

RAMP = np.arange(100.0)


def made_up(returns=RAMP, ess=0.5, deviation=0.5, births=(), **keys):
    curves = {"leader_return": returns, "env_steps": RAMP, "ess": [ess] * 100, "ratio_deviation": [deviation] * 100}
    scalars = defaultdict(dict, {f"Ensemble/{tag}": dict(enumerate(values)) for tag, values in curves.items()})
    scalars["Perf/total_fps"] = dict.fromkeys(range(100), 1.0)
    keys = {"num_policies": 6, "latent_dim": 32} | {key.replace("__", "."): value for key, value in keys.items()}
    settings = {"agent.max_iterations": 100} | {f"agent.algorithm.{key}": value for key, value in keys.items()}
    return Run("run", Path("run"), Logs(scalars=scalars), "task", "sapg", settings, 1, list(births))


def panel(*runs, **look):
    return curve_panel(*compare(list(runs), None), PlotStyle(**look), "return", "return")[0].axes[0]


def test_the_band_is_one_deviation_over_the_seeds():
    axes = panel(made_up(RAMP), made_up(RAMP + 2), made_up(RAMP + 4), labels={"task": "A", "return": "B"})
    x, y = axes.collections[0].get_paths()[0].vertices.T
    np.testing.assert_allclose(abs(y - (x - 1 + 2)), 2)
    assert (axes.get_title(), axes.get_xlabel(), axes.get_ylabel()) == ("A", "environment steps", "B")


@pytest.mark.parametrize("smoothing", [0, 0.2])
def test_an_early_outlier_does_not_set_the_axis_but_a_late_one_does(smoothing):
    early, late = (np.where(at == RAMP, -1e4, RAMP) for at in (1, 50))
    low, high = panel(made_up(early), smoothing=smoothing).get_ylim()
    assert -100 < low < 10
    assert 95 < high < 110
    assert panel(made_up(late), smoothing=smoothing).get_ylim()[0] < -400


def test_a_quick_rise_from_zero_stays_in_view():
    assert panel(made_up(np.minimum(25 * RAMP, 50) + RAMP / 100)).get_ylim()[0] <= 0


def test_smoothing_averages_over_its_share_of_the_run():
    (line,) = panel(made_up(np.where(RAMP == 50, 11.0, 0)), smoothing=0.1).lines
    assert line.get_ydata().max() == pytest.approx(1)


EVOLVING = {"evolution__num_replaced": 1, "evolution__spread": 0.3}


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ({}, None),
        ({"ess": 0.01, "deviation": 0, "num_policies": 1}, None),
        ({"ess": 0.15, "num_policies": 64}, None),
        ({"ess": 0.15}, "collapsed to 0.15.*--algo cpo.$"),
        ({"ess": 0.04, "num_policies": 64, "entropy_scale": 0.01}, r"lower agent.algorithm.entropy_scale \(now 0.01"),
        ({"ess": 0.1, "coupling__beta": 1, "coupling__temperature": 0.2}, r"Lower .*temperature \(now 0.2"),
        ({"deviation": 0.01}, "identical.*Raise agent.algorithm.entropy_scale"),
        ({"deviation": 0.01, "coupling__beta": 1}, "Raise agent.algorithm.coupling.temperature"),
        ({"deviation": 0.0, "latent_dim": 0}, "Raise agent.algorithm.latent_dim"),
        (EVOLVING | {"births": [(5, 1, 2, 3)]}, None),
        (EVOLVING, r"never fired. Lower agent.algorithm.evolution.spread \(now 0.3"),
        (EVOLVING | {"evolution__warmup": 500}, r"100 iterations. Lower agent.algorithm.evolution.warmup \(now 500"),
    ],
)
def test_findings_name_the_key_to_change(state, expected):
    (comparison,) = compare([made_up(**state)], None)
    sentences = findings(*comparison.groups)
    assert len(sentences) == (expected is not None)
    assert all(re.search(expected, sentence) for sentence in sentences)
