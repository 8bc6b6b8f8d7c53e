"""The project's own files, and isaaclab.sh."""

import importlib.metadata
import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from isaaclab_sapg.cli import main

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_extension_toml_matches_pyproject():
    package = tomllib.loads((ROOT / "extension.toml").read_text())["package"]
    assert all(package[key] == PROJECT[key] for key in ("description", "keywords", "readme"))
    assert (package["title"], package["author"]) == (PROJECT["name"], PROJECT["authors"][0]["name"])


def test_the_version_is_the_same_everywhere(capsys):
    assert main(["--version"]) == 0
    version = capsys.readouterr().out.removeprefix("isaaclab_sapg ").strip()
    assert version == importlib.metadata.version("isaaclab_sapg")
    assert version == tomllib.loads((ROOT / "extension.toml").read_text())["package"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()
    assert version == re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]


def test_requirements_pin_everything_that_the_project_asks_for():
    lines = [Requirement(line) for line in (ROOT / "requirements.txt").read_text().splitlines() if line[0] != "#"]
    pins = {pin.name.lower(): str(pin.specifier).removeprefix("==") for pin in lines}
    for wanted in map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dev"]):
        assert pins[wanted.name.lower()] in wanted.specifier


def test_the_cuda_12_overrides_replace_everything_that_is_built_for_cuda_13():
    pins, overrides = (
        {line.name: line for line in map(Requirement, re.findall(r"^\w.*", (ROOT / name).read_text(), re.MULTILINE))}
        for name in ("requirements.txt", "requirements-cuda12.txt")
    )
    libraries = {name for name in pins if name.startswith("nvidia-")} | {"cuda-toolkit"}
    assert {name for name, line in overrides.items() if line.marker and not line.marker.evaluate()} == libraries
    assert overrides.keys() - libraries == {"torch", "torchvision", "cuda-bindings"}


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """The real script, in a project with nothing to install but itself."""
    clone = tmp_path / "a clone"
    (clone / "scripts").mkdir(parents=True)
    shutil.copy(ROOT / "isaaclab.sh", clone)
    (clone / "requirements.txt").write_text("six\n")
    (clone / "pyproject.toml").write_text('[project]\nname = "tiny"\nversion = "1"\n[tool.setuptools]\npackages = []\n')
    (clone / "scripts/where.py").write_text("import six, sys; print(sys.prefix, sys.argv[1:]); sys.exit(7)")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3.12").symlink_to(Path(sys.executable).resolve())
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:/usr/bin:/bin")
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "SAPG_CUDA"):
        monkeypatch.delenv(name, raising=False)
    return clone


def launch(clone, *arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": clone.parent} | options
    return subprocess.Popen([clone / "isaaclab.sh", *arguments], **options)


@pytest.mark.integration
def test_script_installs_recovers_and_passes_everything_on(clone):
    with launch(clone, "-p", "-c", "pass") as interrupted:
        assert any("Installing Isaac Lab" in line for line in interrupted.stderr)
        interrupted.terminate()
    assert interrupted.returncode != 0
    assert not (clone / ".venv/.installed").exists()

    for installs in (True, False):
        process = launch(clone, "-p", "scripts/where.py", "a b", "$HOME")
        output, progress = process.communicate()
        assert (process.returncode, output) == (7, f"{clone / '.venv'} ['a b', '$HOME']\n")
        assert ("Ready" in progress) is installs

    with launch(clone, "-p", "-u", "-c", "import os, time; print(os.getpid()); time.sleep(60)") as process:
        assert int(process.stdout.readline()) == process.pid
        process.send_signal(signal.SIGUSR1)
    assert process.returncode == -signal.SIGUSR1

    (clone / "requirements.txt").write_text("six\niniconfig\n")
    assert launch(clone, "-p", "-c", "import iniconfig; print('ok')").communicate()[0] == "ok\n"


@pytest.mark.integration
def test_script_installs_for_cuda_12_and_remembers_that(clone):
    (clone / "requirements.txt").write_text("six==1.17.0\n")
    (clone / "requirements-cuda12.txt").write_text("six==1.16.0\n")

    def run(**chosen):
        process = launch(clone, "-p", "-c", "import six; print(six.__version__)", env=os.environ | chosen)
        output, progress = process.communicate()
        return output.strip(), progress

    assert run(SAPG_CUDA="12")[0] == "1.16.0"
    assert run() == ("1.16.0", "")
    assert "must be 12" in run(SAPG_CUDA="12.8")[1]
    assert "Deactivate it" in run(SAPG_CUDA="12", VIRTUAL_ENV=sys.prefix)[1]
    version, progress = run(SAPG_CUDA="13")
    assert version == "1.17.0"
    assert "Creating" in progress, "the two versions' libraries share files"


@pytest.mark.integration
def test_script_uses_an_active_environment_that_has_isaac_lab(clone):
    process = launch(clone, "-p", "-c", "import sys; print(sys.prefix)", env={**os.environ, "VIRTUAL_ENV": sys.prefix})
    assert process.communicate() == (f"{sys.prefix}\n", "")
    assert not (clone / ".venv").exists()


@pytest.mark.integration
def test_script_never_deletes_an_environment_of_the_users(clone):
    (clone / ".venv").mkdir()
    (clone / ".venv/precious").touch()
    assert "was not made by this script" in launch(clone, "-p", "-c", "pass").communicate()[1]
    assert (clone / ".venv/precious").exists()


@pytest.mark.integration
def test_the_short_flags_act_on_this_project(clone):
    assert "--docs" in launch(clone, "-h").communicate()[0]
    assert not (clone / ".venv").exists()
    (clone / "test_it.py").write_text("def test_it( ): assert 1+1==2\n")
    for flag in ("-i", "-f", "-t"):
        process = launch(clone, flag, env=os.environ | {"VIRTUAL_ENV": sys.prefix})
        output, errors = process.communicate()
        assert process.returncode == 0, errors
    assert "1 passed" in output
    assert "1 + 1 == 2" in (clone / "test_it.py").read_text()


@pytest.mark.integration
def test_the_shell_completes_commands_flags_and_names(tmp_path):
    for line, expected in (
        ("sapg tr", "train"),
        ("sapg train --algo fl", "flash_sac"),
        ("sapg play --task Isaac-SAPG-Sh", "Isaac-SAPG-ShadowHand"),
    ):
        request = {"_ARGCOMPLETE": "1", "COMP_LINE": line, "COMP_POINT": str(len(line))}
        request["_ARGCOMPLETE_STDOUT_FILENAME"] = str(tmp_path / "answer")
        subprocess.run([Path(sys.executable).with_name("sapg")], env=os.environ | request, check=True)
        assert (tmp_path / "answer").read_text().strip() == expected
