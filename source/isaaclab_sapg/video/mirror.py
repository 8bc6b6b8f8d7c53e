"""Renders environment 0 from a one-world copy of its shapes, so the cost does not depend on ``num_envs``."""

from __future__ import annotations

import math
import re
from typing import Any

import newton
import numpy as np
import torch
import warp as wp
from newton.sensors import SensorTiledCamera
from scipy.spatial.transform import Rotation

from isaaclab_sapg.assets.description import Box, Capsule, Shape

from .cfg import VideoCameraCfg
from .markers import Marker

_SKY_ABGR = 0xFFF2E6DC
_SUN = np.array([-0.35, 0.3, -0.89])
_FLOOR_GRID = tuple(
    Box((x, y, -0.01), (x + 1, y + 1, 0.0005), (0.62, 0.65, 0.7))
    for x in range(-10, 10)
    for y in range(-10, 10)
    if (x + y) % 2
)


class Mirror:
    """A ray-traced view of any Isaac Lab environment, on any physics backend, with no display or OpenGL."""

    def __init__(self, env: Any, camera: VideoCameraCfg | None) -> None:
        """Copy the shapes of ``env``. Without ``camera``, frame the environment's bodies."""
        self._env = env
        scene = env.scene
        builder = newton.ModelBuilder()
        shared = [prim for prim in scene.stage.GetPrimAtPath("/World").GetChildren() if prim.GetPath() != scene.env_ns]
        for path in (scene.env_prim_paths[0], *(str(prim.GetPath()) for prim in shared)):
            builder.add_usd(scene.stage, root_path=path, skip_mesh_approximation=True, hide_collision_shapes=False)
        self._assets = [
            (asset, *_match_bodies(asset, builder.body_label))
            for asset in (*scene.articulations.values(), *scene.rigid_objects.values())
        ]
        self._marker_bodies = [_add_marker(builder, marker.shapes) for marker in self._markers()]
        self._floor_grid = _add_marker(builder, _FLOOR_GRID) if getattr(camera, "floor_grid", False) else None
        self._height: float | None = None
        with wp.ScopedDevice(env.device):
            self._model = builder.finalize(skip_all_validations=True)
        self._state = self._model.state()
        self._copy_poses()
        self.camera = camera or self._frame_bodies()

        config = SensorTiledCamera.RenderConfig(enable_shadows=True)
        self._sensor = SensorTiledCamera(self._model, default_render_config=config, load_textures=False)
        self._sensor.utils.create_default_light(direction=wp.vec3f(*_SUN / np.linalg.norm(_SUN)))
        size = self.camera.resolution
        self._rays = self._sensor.utils.compute_camera_rays_pinhole(*size, camera_fovs=math.radians(self.camera.fov))
        self._image = self._sensor.utils.create_color_image_output(*size)

    def render(self) -> np.ndarray:
        """Return the present picture as RGB bytes, shape ``[height, width, 3]``."""
        self._copy_poses()
        anchor = self._anchor(self.camera.follow).copy()
        if self._floor_grid is not None:  # Moved by whole cells, it seems to stand still and have no end.
            wp.to_torch(self._state.body_q)[self._floor_grid, :2] = torch.tensor(2 * (anchor[:2] / 2).round())
        # The camera follows a body's height slowly, so that steps and jumps show.
        anchor[2] = self._height = anchor[2] if self._height is None else 0.95 * self._height + 0.05 * anchor[2]
        self._model.bvh_refit_shapes(self._state)
        view = wp.array([[self._camera_pose(anchor)]], dtype=wp.transformf, device=self._model.device)
        sky = SensorTiledCamera.ClearData(clear_color=_SKY_ABGR)
        self._sensor.update(self._state, view, self._rays, color_image=self._image, clear_data=sky)
        return self._image.numpy()[0, 0, ..., None].view(np.uint8)[..., :3].copy()

    def _markers(self) -> list[Marker]:
        return self._env.video_markers() if hasattr(self._env, "video_markers") else []

    def _copy_poses(self) -> None:
        poses = wp.to_torch(self._state.body_q)
        for asset, asset_bodies, mirror_bodies in self._assets:
            poses[mirror_bodies] = asset.data.body_link_pose_w.torch[0, asset_bodies]
        for body, marker in zip(self._marker_bodies, self._markers(), strict=True):
            poses[body] = marker.pose

    def _anchor(self, follow: str | None) -> np.ndarray:
        scene = self._env.scene
        return (scene[follow].data.root_link_pos_w.torch if follow else scene.env_origins)[0].cpu().numpy()

    def _camera_pose(self, anchor: np.ndarray) -> wp.transformf:
        back = np.subtract(self.camera.eye, self.camera.lookat)
        rotation = Rotation.align_vectors([back, (0, 1e-6, 1)], [(0, 0, 1), (0, 1, 0)], weights=[np.inf, 1])[0]
        return wp.transformf(anchor + self.camera.eye, rotation.as_quat())

    def _frame_bodies(self) -> VideoCameraCfg:
        """Place a camera that sees all bodies from above one corner, and follows the first robot that can walk off."""
        mobile = [name for name, robot in self._env.scene.articulations.items() if not robot.is_fixed_base]
        follow = mobile[0] if mobile else None
        points = self._state.body_q.numpy()[:, :3] - self._anchor(follow)
        center = (points.min(0) + points.max(0)) / 2
        radius = np.linalg.norm(points - center, axis=1).max() + 0.5
        eye = center + 3.0 * radius * np.array([0.66, -0.62, 0.42])
        return VideoCameraCfg(eye=tuple(eye.tolist()), lookat=tuple(center.tolist()), follow=follow)


def _match_bodies(asset: Any, labels: list[str]) -> tuple[list[int], list[int]]:
    """Return the indices of the asset's bodies, and those of their copies among the prim paths ``labels``."""
    inside = re.compile(f"{asset.cfg.prim_path}(/.*)?")
    copies = {label.rsplit("/", 1)[-1]: index for index, label in enumerate(labels) if inside.fullmatch(label)}
    found = [index for index, name in enumerate(asset.body_names) if name in copies]
    return found, [copies[asset.body_names[index]] for index in found]


def _add_marker(builder: newton.ModelBuilder, shapes: tuple[Shape, ...]) -> int:
    body = builder.add_body(mass=1.0)
    for shape in shapes:
        position, rotation = shape.pose()
        common = {"xform": wp.transform(position, rotation.as_quat()), "color": shape.color}
        if isinstance(shape, Box):
            hx, hy, hz = shape.size / 2
            builder.add_shape_box(body, hx=hx, hy=hy, hz=hz, **common)
        elif isinstance(shape, Capsule):
            builder.add_shape_capsule(body, radius=shape.radius, half_height=shape.length / 2, **common)
        else:
            builder.add_shape_sphere(body, radius=shape.radius, **common)
    return body
