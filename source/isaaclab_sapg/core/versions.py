"""This package's version, and the releases of rsl_rl that it runs on. Imports nothing heavy."""

from __future__ import annotations

from importlib.metadata import PackageNotFoundError, version

VERSION = "0.3.0"
"""This package's."""

OLDEST, NEWEST = "5.4.0", "5.5.2"
"""Of rsl_rl. Both are tested. Later patches of the newest pass too."""


class VersionError(ImportError):
    """The installed rsl_rl is not one that this package runs on."""


def check_rsl_rl() -> None:
    try:
        installed = version("rsl-rl-lib")
    except PackageNotFoundError:  # A checkout on the path, or none at all, which importing it will say.
        return
    if not _minor(OLDEST) <= _minor(installed) <= _minor(NEWEST):
        raise VersionError(
            f"isaaclab_sapg runs on rsl_rl {OLDEST} to {NEWEST}, and {installed} is installed. Run: pip install"
            f" 'rsl-rl-lib>={OLDEST},<={NEWEST}'"
        )


def _minor(release: str) -> tuple[int, ...]:
    return tuple(map(int, release.split(".")[:2]))
