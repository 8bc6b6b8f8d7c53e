"""The built-in robots, beside figures from their public descriptions."""

from pathlib import Path

import yaml

from isaaclab_sapg.assets.a1 import A1
from isaaclab_sapg.assets.allegro import ALLEGRO_HAND
from isaaclab_sapg.assets.anymal import ANYMAL_C
from isaaclab_sapg.assets.franka import FRANKA
from isaaclab_sapg.assets.humanoid import HUMANOID
from isaaclab_sapg.assets.shadow import SHADOW_HAND

ROBOTS = {
    "anymal": ANYMAL_C,
    "a1": A1,
    "franka": FRANKA,
    "allegro": ALLEGRO_HAND,
    "humanoid": HUMANOID,
    "shadow": SHADOW_HAND,
}
PUBLIC = yaml.safe_load(Path(__file__).with_name("public_figures.yaml").read_text())
PROBE = (0.03, 0.02, 0.01)
