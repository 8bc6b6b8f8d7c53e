"""A file that replaces an earlier one is written whole or not at all."""

import pytest

from isaaclab_sapg.core.files import written_whole


def test_the_earlier_file_stays_until_the_new_one_is_complete(tmp_path):
    (path := tmp_path / "curve.png").write_text("old")
    with written_whole(path) as partial:
        partial.write_text("new")
        assert (partial.parent, partial.suffix, path.read_text()) == (tmp_path, ".png", "old")
    assert {file: file.read_text() for file in tmp_path.iterdir()} == {path: "new"}


def test_a_failed_write_changes_nothing(tmp_path):
    (path := tmp_path / "curve.png").write_text("old")
    with pytest.raises(KeyboardInterrupt), written_whole(path) as partial:  # noqa: PT012
        partial.write_text("ne")
        raise KeyboardInterrupt
    assert {file: file.read_text() for file in tmp_path.iterdir()} == {path: "old"}
