"""OpenMP's idle threads sleep, so that other work on the machine cannot stall a run."""

import os
import re
import subprocess
import sys

import pytest

COMMAND = """
import sys
from isaaclab_sapg.cli import main
main([sys.argv[1], "--no_such_flag"])
import torch
"""


@pytest.mark.parametrize(("chosen", "spins"), [(None, False), ("ACTIVE", True)])
def test_openmp_itself_reports_that_it_does_not_spin_unless_the_user_says_so(chosen, spins, monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    environment = os.environ | {"OMP_DISPLAY_ENV": "VERBOSE"} | ({"OMP_WAIT_POLICY": chosen} if chosen else {})
    result = subprocess.run([sys.executable, "-c", COMMAND, "train"], env=environment, capture_output=True, text=True)
    assert (int(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", result.stderr)[0]) > 0) is spins
