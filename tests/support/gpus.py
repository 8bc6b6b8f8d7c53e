"""Makes this machine look like one whose NVIDIA driver has a card."""

import os
import shlex


def install_program(folder, monkeypatch, name, script):
    """Put a shell script first on the PATH."""
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def install_nvidia_smi(folder, monkeypatch, answer, status=0):
    install_program(folder / "bin", monkeypatch, "nvidia-smi", f"echo {shlex.quote(answer)}; exit {status}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
