"""A git repository whose uncommitted change holds a key."""

import subprocess

KEY = "not-a-real-key-4711"


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *words], cwd=folder, text=True).strip()


def with_a_key(folder):
    """Return the changed file."""
    folder.mkdir()
    (file := folder / "site.sh").write_text("OPTIONS=()\n")
    git(folder, "init", "-q")
    git(folder, "remote", "add", "origin", f"https://{KEY}@localhost/project.git")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "first")
    file.write_text(f"OPTIONS=(--env WANDB_API_KEY={KEY})\n")
    return file


def holders(folder, text=KEY):
    """Return the names of the files under the folder that hold the text."""
    return [file.name for file in folder.rglob("*") if file.is_file() and text.encode() in file.read_bytes()]
