"""The estimate that refuses a run which cannot fit, against the manual's measured table."""

import gc
import re
import resource
import subprocess
import sys
import weakref
from argparse import Namespace

import pytest

from isaaclab_sapg.config.memory import learner_bytes
from isaaclab_sapg.core.allocation import group_limits
from isaaclab_sapg.envs.providers import load_experiment
from tests.support.processes import ROOT

pytestmark = pytest.mark.integration


def test_the_estimate_is_below_what_was_measured_and_not_far_below():
    table = (ROOT / "docs/performance.md").read_text().partition("## GPU memory")[2]
    rows = re.findall(r"^\| ([\w-]+) \| ([\d.]+) \| ([\d.]+) \| ([\d.]+) \|$", table, re.MULTILINE)
    assert len(rows) == 14
    for task, *measured in rows:
        run = load_experiment(f"Isaac-SAPG-{task}", "sapg", None, ["presets=paper", "physics=newton_mjwarp"], "cpu")
        run.train_cfg["device"] = "cuda:0"
        parts = run.simulation_bytes(), learner_bytes(run, run.env_cfg.scene.num_envs)
        warp, learner, total = (1e9 * float(figure) for figure in measured)
        assert parts[0] < warp, task
        assert parts[1] < learner, task
        assert sum(parts) > 0.5 * total, task


def test_the_papers_preset_is_refused_under_a_memory_cap(tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9, 4 * 10**9))

    train = [sys.executable, ROOT / "scripts/train.py", "--task", "Isaac-SAPG-TwoArm-Reorient", "--device", "cpu"]
    result = subprocess.run(
        [*train, "presets=paper"], cwd=tmp_path, capture_output=True, text=True, preexec_fn=cap, check=False
    )
    assert result.returncode == 2
    assert re.search(r"24,576 environments need at least .* has 4\.0 GB .* --ignore_memory", result.stderr)
    assert not list(tmp_path.iterdir())


def test_control_groups_of_both_versions_limit_the_memory(tmp_path):
    files = {
        "cgroup": "4:memory:/slurm/job_7\n1:cpu:/\n0::/docker/a",
        "memory/slurm/memory.limit_in_bytes": "3000\n",
        "docker/a/memory.max": "max\n",
        "docker/memory.max": "2000\n",
        "docker/b/memory.max": "1000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert group_limits(tmp_path / "cgroup", tmp_path) == [3000, 2000]
    assert group_limits(tmp_path / "no_groups", tmp_path) == []


def test_the_first_simulator_of_a_process_is_freed_when_it_closes():
    """`evaluate` starts one after another, and the first start hides objects from the garbage collector."""
    from isaaclab_sapg.envs.isaac_lab import experiment

    experiment._freeze_once.cache_clear()
    anymal = load_experiment("Isaac-SAPG-Anymal", None, None, ["env.scene.num_envs=2"], "cpu")
    with anymal.simulate(Namespace(visualizer=None, deterministic=False)) as env:
        parts = [weakref.ref(part) for part in (env.unwrapped, env.unwrapped.scene, env.unwrapped.robot)]
    del env
    gc.collect()
    assert [part() for part in parts] == [None] * 3
