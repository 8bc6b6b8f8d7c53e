"""OpenMP's threads sleep where the cores have other work."""

import os
import subprocess
import sys

import pytest

COMMAND = """
import os, sys
from isaaclab_sapg.cli import main
main([sys.argv[1], "--no_such_flag"])
print(os.getenv("OMP_WAIT_POLICY"))
"""


@pytest.fixture
def busy_core():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        yield
        process.kill()


@pytest.mark.parametrize(
    ("command", "chosen", "expected"),
    [
        ("train", None, "PASSIVE"),
        ("evaluate", None, "PASSIVE"),
        ("train", "ACTIVE", "ACTIVE"),
        ("benchmark", None, "None"),
    ],
)
def test_wait_policy_beside_a_busy_program(busy_core, monkeypatch, command, chosen, expected):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    environment = os.environ | ({"OMP_WAIT_POLICY": chosen} if chosen else {})
    result = subprocess.run([sys.executable, "-c", COMMAND, command], env=environment, capture_output=True, text=True)
    assert result.stdout.strip() == expected
