"""Records which code a run used: the commit and the names of the changed files, but never their content."""

from __future__ import annotations

from pathlib import Path

import git

from isaaclab_sapg.core.files import written_whole


def record_commit(path: str, folder: Path) -> list[Path]:
    """Describe the repository that holds ``path`` in ``folder``. Return the file, unless there is no repository.

    A run that resumes with other code gets a further entry.
    """
    try:
        repo = git.Repo(path, search_parent_directories=True)
        commit = repo.head.commit.hexsha
    except (git.InvalidGitRepositoryError, git.NoSuchPathError, ValueError):  # The last: it has no commit yet.
        return []
    changes = repo.git.status("--porcelain", stdout_as_string=False)
    entry = b"\n".join((f"commit {commit}".encode(), *changes.splitlines())) + b"\n\n"
    file = folder / f"{Path(repo.working_dir).name}.txt"
    earlier = file.read_bytes() if file.exists() else b""
    if not earlier.endswith(entry):
        folder.mkdir(parents=True, exist_ok=True)
        with written_whole(file) as partial:
            partial.write_bytes(earlier + entry)
    return [file]
