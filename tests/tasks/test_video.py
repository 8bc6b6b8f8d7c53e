import numpy as np
import pytest
import torch

from tests.support.sim import idle, place_object, simulated

pytestmark = pytest.mark.integration

SMALL = "env.video_camera.resolution=(320,240)"


def where(frame, channel):
    """Return the mean row and column of the pixels in which one colour dominates."""
    others = np.delete(frame, channel, axis=-1).max(axis=-1)
    pixels = np.argwhere(frame[..., channel].astype(int) - others > 60)
    assert len(pixels) > 15
    return pixels.mean(axis=0)


def test_mirror_shows_environment_zero_and_its_goal_in_a_model_of_fixed_size():
    from isaaclab_sapg.video.mirror import Mirror

    sizes = []
    for num_envs in (1, 9):
        with simulated(num_envs, SMALL) as env:
            mirror = Mirror(env, env.cfg.video_camera)
            sizes.append((mirror._model.shape_count, mirror._model.body_count))
            place_object(env, (*env.cfg.video_camera.lookat[:2], 0.9))
            env.goal_pose[0, :3] = torch.tensor([0.4, 0.35, 1.05])
            frame = mirror.render()
            assert frame.shape == (240, 320, 3)
            row, column = where(frame, 2)
            assert row < 100
            assert column == pytest.approx(160, abs=8)
            assert where(frame, 1)[1] > 200
            where(frame, 0)  # The arm is orange.
            place_object(env, (0.2, -0.1, 0.6))
            assert where(mirror.render(), 2)[0] > row + 30
    assert sizes[0] == sizes[1]


def test_nothing_is_rendered_between_clips(tmp_path, monkeypatch):
    from isaaclab.utils import replace

    from isaaclab_sapg.video.mirror import Mirror
    from isaaclab_sapg.video.recorder import MirrorRecorder

    with simulated(2, SMALL) as env:
        assert env.video_recorders == []
        rendered, render = [], Mirror.render
        monkeypatch.setattr(Mirror, "render", lambda self: rendered.append(env.common_step_counter) or render(self))
        cfg = replace(env.cfg.video_recorders[0], output_dir=str(tmp_path), video_length=4, video_interval=10)
        env.video_recorders.append(MirrorRecorder(cfg, env, env.cfg.video_camera))
        idle(env, 19)
    assert rendered == [2, 4, 12, 14]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clip_0000.mp4", "clip_0001.mp4"]
