"""The same as ``sapg new``. It also runs in a Python that has Isaac Lab but not this package."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "source"))

from isaaclab_sapg.cli import main

if __name__ == "__main__":
    sys.exit(main(["new", *sys.argv[1:]]))
