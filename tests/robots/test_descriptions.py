import numpy as np
import pytest

from isaaclab_sapg.robots.kuka_allegro import KUKA_ALLEGRO
from isaaclab_sapg.robots.usd import cached_usd
from tests.support.kuka_facts import TOTAL_MASS


def test_mass_and_joints():
    assert sum(link.mass for link in KUKA_ALLEGRO.links) == pytest.approx(TOTAL_MASS, abs=1e-3)
    fingers = [f"{finger}_joint_{i}" for finger in ("index", "middle", "ring", "thumb") for i in range(4)]
    assert [joint.name for joint in KUKA_ALLEGRO.hinges] == [f"iiwa7_joint_{i}" for i in range(1, 8)] + fingers
    finger = [(-0.558, 0.558)] + [(-0.279, 1.728)] * 3
    thumb = [(0.279, 1.571), (-0.332, 1.152), (-0.279, 1.728), (-0.279, 1.763)]
    arm = [(-limit, limit) for limit in (2.967, 2.094) * 3 + (3.054,)]
    np.testing.assert_allclose([joint.limits for joint in KUKA_ALLEGRO.hinges], arm + finger * 3 + thumb, atol=6e-4)


def test_inertias_are_physical():
    for link in KUKA_ALLEGRO.links:
        small, middle, large = np.linalg.eigvalsh(link.inertia)
        assert small > 0, link.name
        assert small + middle >= large, link.name


def test_cache_is_reused_and_mends_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    path = cached_usd(KUKA_ALLEGRO)
    text, inode = path.read_text(), path.stat().st_ino
    assert path.is_relative_to(tmp_path)
    assert cached_usd(KUKA_ALLEGRO).stat().st_ino == inode
    path.write_text(text[:100])
    assert cached_usd(KUKA_ALLEGRO).read_text() == text


def test_unwritable_cache_names_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(OSError, match="Set XDG_CACHE_HOME"):
        cached_usd(KUKA_ALLEGRO)
