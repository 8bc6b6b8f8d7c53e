import gc
import importlib
import os
from importlib.util import find_spec

import gymnasium as gym
import pytest
import torch

from isaaclab_sapg.algorithms import registry

BACKENDS = ["mujoco_cpu", "newton_mjwarp", "physx"]

# The learner's tests use tiny tensors, where a second thread only adds overhead.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"  # The same for the commands that tests start.


def pytest_addoption(parser):
    parser.addoption("--all-backends", action="store_true", help="Run every task's tests on every physics backend.")
    parser.addoption("--mjlab", help="A Python that has mjlab, for the test of its example.")
    parser.addoption("--long", action="store_true", help="Also run the tests that are marked as long.")
    parser.addoption("--kills", type=int, default=2, help="How often the test of resuming kills a real run.")


def pytest_generate_tests(metafunc):
    """A test that takes `physics` runs on the default backend, and on those that its `backends` mark adds."""
    if "physics" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("backends")
        names = (
            BACKENDS if metafunc.config.getoption("--all-backends") else BACKENDS[:1] + list(mark.args if mark else ())
        )
        no_physx = pytest.mark.skipif(find_spec("ovphysx") is None, reason="the physx extra is not installed")
        params = [pytest.param(name, marks=[no_physx] * (name == "physx")) for name in names]
        metafunc.parametrize("physics", params, scope="module")


@pytest.fixture(autouse=True, scope="module")
def _quick_collections():
    """Isaac Lab collects garbage five times as it closes. Each time would walk all that the libraries have imported."""
    gc.collect()
    gc.freeze()


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("long") and not config.getoption("--long"):
            item.add_marker(pytest.mark.skip(reason="needs --long"))
        if not item.get_closest_marker("integration"):
            item.add_marker(pytest.mark.unit)


@pytest.fixture
def own_registry(monkeypatch):
    """Forgets the algorithms that a test registers."""
    monkeypatch.setattr(registry, "_registry", dict(registry._registry))
    registry._import_plugins.cache_clear()


@pytest.fixture
def own_tasks(monkeypatch):
    """Forgets the tasks that a test registers."""
    for package in ("isaaclab_tasks", "isaaclab_sapg.tasks"):  # They register once, so not into the copy below.
        importlib.import_module(package)
    monkeypatch.setattr(gym.envs.registration, "registry", registry := dict(gym.registry))
    monkeypatch.setattr(gym, "registry", registry)
