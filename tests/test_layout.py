"""A room imports only from those below it, and the light rooms need no simulator."""

import ast
import graphlib
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "source"
ROOMS = "cli experiments training envs config tasks video assets physics algorithms runs core"


def imports():
    """Return the modules of this package that each one imports, also inside functions and for types."""
    files = {".".join(file.relative_to(SOURCE).with_suffix("").parts): file for file in SOURCE.rglob("*.py")}
    graph = {}
    for module, file in files.items():
        graph[module] = set()
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
                graph[module] |= {base, *(f"{base}.{alias.name}" for alias in node.names)} & files.keys()
    return graph


def test_imports_point_downwards():
    parent, order = "isaaclab_sapg.", ["__init__", *ROOMS.split()]

    def floor(module):
        return order.index(module.removeprefix(parent).partition(".")[0])

    pairs = [(a, b) for a, bs in imports().items() for b in bs if a.startswith(parent) and b.startswith(parent)]
    assert len(pairs) > 100
    assert [(a, b) for a, b in pairs if floor(a) > floor(b)] == []


def test_only_the_algorithms_and_the_migrations_know_a_learners_class():
    learners = tuple(f"isaaclab_sapg.algorithms.{name}" for name in ("ensemble", "pbt", "rsl_rl_ppo"))
    users = {module for module, used in imports().items() if any(name.startswith(learners) for name in used)}
    # The exports copy the file of the papers' models.
    assert {name for name in users if ".algorithms." not in name} == {
        "isaaclab_sapg.__init__",
        "isaaclab_sapg.training.exports",
    }


def test_no_modules_import_each_other():
    graph = imports()
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


WITHOUT_A_SIMULATOR = """
import sys

for name in "isaaclab isaaclab_rl isaaclab_tasks gymnasium hydra omegaconf warp newton mujoco numba pxr psutil".split():
    sys.modules[name] = None  # Importing it now fails.
from isaaclab_sapg.cli import main
from tests.support.toy import make_runner

make_runner("ecpo", log_dir=sys.argv[1]).learn(2)
assert main(["report", sys.argv[1], "--output", sys.argv[1] + "/report.html"]) == 0
for command in (["train", "--task", "Isaac-SAPG-Anymal"], ["sweep", "config/cpu_anymal.yaml", "--dry_run"]):
    assert main(command) == 2
"""


@pytest.mark.integration
def test_the_learner_and_the_report_need_no_simulator(tmp_path):
    subprocess.run([sys.executable, "-c", WITHOUT_A_SIMULATOR, tmp_path], cwd=SOURCE.parent, check=True)
    assert "ecpo" in (tmp_path / "report.html").read_text()
