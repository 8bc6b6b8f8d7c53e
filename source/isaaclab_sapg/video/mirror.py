"""Renders one environment from a one-world copy of its shapes, so the cost does not depend on ``num_envs``."""

from __future__ import annotations

import math
import re
from functools import partial
from typing import Any

import newton
import numpy as np
import warp as wp
from isaaclab.utils import replace
from newton.sensors import SensorTiledCamera
from scipy.spatial.transform import Rotation

from isaaclab_sapg.assets.description import Box, Capsule, Shape
from isaaclab_sapg.assets.spawner_cfg import BuiltInRobotCfg

from .cfg import VideoCameraCfg
from .markers import Marker, Surface
from .pictures import anti_aliased, with_caption
from .real_meshes import dress

_SKY_ABGR = 0xFFF2E6DC
_SUN = np.array([-0.35, 0.3, -0.89])


class Mirror:
    """A ray-traced view of any Isaac Lab environment, on any physics backend, with no display or OpenGL."""

    def __init__(self, env: Any, camera: VideoCameraCfg | None, env_id: int = 0) -> None:
        """Copy the shapes of ``env``, which are environment 0's, to show them in the poses of ``env_id``."""
        self._env, self._env_id, self.camera = env, env_id, camera or VideoCameraCfg()
        scene, builder = env.scene, newton.ModelBuilder()
        assets = {**scene.articulations, **scene.rigid_objects}
        ignored = [f"{assets.pop(name).cfg.prim_path}.*" for name in getattr(env, "drawn_as_markers", ())]
        is_built_in = any(isinstance(asset.cfg.spawn, BuiltInRobotCfg) for asset in assets.values())
        options = {"skip_mesh_approximation": True, "hide_collision_shapes": not is_built_in, "ignore_paths": ignored}
        shift = (scene.env_origins[env_id] - scene.env_origins[0]).tolist()
        builder.add_usd(
            scene.stage, root_path=scene.env_prim_paths[0], xform=wp.transform(shift, wp.quat_identity()), **options
        )
        for prim in scene.stage.GetPrimAtPath("/World").GetChildren():
            if prim.GetPath() != scene.env_ns:
                builder.add_usd(scene.stage, root_path=str(prim.GetPath()), **options)
        self._assets = [(asset, *_match_bodies(asset, builder.body_label)) for asset in assets.values()]
        for asset, asset_bodies, mirror_bodies in self._assets if self.camera.meshes else ():
            dress(
                builder,
                asset.cfg.spawn,
                {asset.body_names[a]: b for a, b in zip(asset_bodies, mirror_bodies, strict=True)},
            )
        markers = self._markers()
        self._marker_bodies = [_add_marker(builder, marker.shapes) for marker in markers]
        self._ghosts = [body for body, marker in zip(self._marker_bodies, markers, strict=True) if marker.is_ghost]
        self._ghost_shapes = np.flatnonzero(np.isin(builder.shape_body, self._ghosts))
        self._floors = np.flatnonzero(np.equal(builder.shape_type, newton.GeoType.PLANE))
        self._height: float | None = None
        with wp.ScopedDevice(env.device):
            self._model = builder.finalize(skip_all_validations=True)
        self._state = self._model.state()
        self._copy_poses()
        if self.camera.eye is None:
            self.camera = self._frame_bodies()

        config = SensorTiledCamera.RenderConfig(enable_shadows=True)
        self._sensor = SensorTiledCamera(self._model, default_render_config=config, load_textures=False)
        self._sensor.utils.create_default_light(direction=wp.vec3f(*_SUN / np.linalg.norm(_SUN)))

    def render(self) -> np.ndarray:
        """Return the present picture as RGB bytes, shape ``[height, width, 3]``."""
        self._copy_poses()
        anchor, poses = self._anchor(self.camera.follow).copy(), wp.to_torch(self._state.body_q)
        # The camera follows a body's height slowly, so that steps and jumps show.
        anchor[2] = self._height = anchor[2] if self._height is None else 0.95 * self._height + 0.05 * anchor[2]
        view, (width, height) = self._camera_pose(anchor), self.camera.resolution
        self._model.bvh_refit_shapes(self._state)
        picture = anti_aliased(partial(self._trace, view), width, height)
        if self._ghosts:
            rows, columns = np.nonzero(np.isin(self._hits.reshape(height, width), self._ghost_shapes))
            poses[self._ghosts, 2] -= 100.0
            self._model.bvh_refit_shapes(self._state)
            if len(rows):
                behind = self._trace(view, np.stack((columns, rows), axis=1) + 0.5)
                picture[rows, columns] = picture[rows, columns] // 2 + behind // 2
        if self.camera.caption and hasattr(self._env, "video_caption"):
            return with_caption(picture, self._env.video_caption(self._env_id))
        return picture

    def _trace(self, view: wp.transformf, points: np.ndarray) -> np.ndarray:
        """Return the colours ``[P, 3]`` at points ``[P, 2]`` of the picture, in pixels from its top left corner."""
        (width, height), device = self.camera.resolution, self._model.device
        pixel = 2 * math.tan(math.radians(self.camera.fov) / 2) / height
        rays = np.zeros((1, 1, len(points), 2, 3), np.float32)
        directions = rays[0, 0, :, 1]
        directions[:, :2], directions[:, 2] = (points - (width / 2, height / 2)) * (pixel, -pixel), -1
        directions /= np.sqrt(np.einsum("ij,ij->i", directions, directions))[:, None]
        colors, shapes = (wp.zeros((1, 1, 1, len(points)), dtype=wp.uint32, device=device) for _ in range(2))
        self._sensor.update(
            self._state,
            wp.array([[view]], dtype=wp.transformf, device=device),
            wp.array(rays, dtype=wp.vec3f, device=device),
            color_image=colors,
            shape_index_image=shapes,
            clear_data=SensorTiledCamera.ClearData(clear_color=_SKY_ABGR),
        )
        hits, rgb = shapes.numpy().ravel(), colors.numpy().reshape(-1, 1).view(np.uint8)[:, :3]
        if len(points) == width * height:
            self._hits = hits
        if not self.camera.floor_grid or not len(self._floors):
            return rgb.copy()
        shade = _squares(
            np.array(view.p), directions @ Rotation.from_quat(list(view.q)).as_matrix().T.astype(np.float32)
        )
        return (rgb * np.where(hits == self._floors[0], shade, np.float32(1))[:, None]).astype(np.uint8)

    def _markers(self) -> list[Marker]:
        return self._env.video_markers(self._env_id) if hasattr(self._env, "video_markers") else []

    def _copy_poses(self) -> None:
        poses = wp.to_torch(self._state.body_q)
        for asset, asset_bodies, mirror_bodies in self._assets:
            poses[mirror_bodies] = asset.data.body_link_pose_w.torch[self._env_id, asset_bodies]
        for body, marker in zip(self._marker_bodies, self._markers(), strict=True):
            poses[body] = marker.pose

    def _anchor(self, follow: str | None) -> np.ndarray:
        scene = self._env.scene
        return (scene[follow].data.root_link_pos_w.torch if follow else scene.env_origins)[self._env_id].cpu().numpy()

    def _camera_pose(self, anchor: np.ndarray) -> wp.transformf:
        back = np.array(self.camera.eye) - self.camera.lookat
        rotation = Rotation.align_vectors([back, (0, 1e-6, 1)], [(0, 0, 1), (0, 1, 0)], weights=[np.inf, 1])[0]
        return wp.transformf(anchor + self.camera.eye, rotation.as_quat())

    def _frame_bodies(self) -> VideoCameraCfg:
        """Place a camera that sees all bodies from above one corner, and follows the first robot that can walk off."""
        mobile = [name for name, robot in self._env.scene.articulations.items() if not robot.is_fixed_base]
        follow = self.camera.follow or (mobile[0] if mobile else None)
        points = self._state.body_q.numpy()[:, :3] - self._anchor(follow)
        center = (points.min(0) + points.max(0)) / 2
        radius = np.linalg.norm(points - center, axis=1).max() * (1.8 if follow else 1.2) + 0.1
        eye = center + 3.0 * radius * np.array([0.66, -0.62, 0.42])
        return replace(self.camera, eye=tuple(eye.tolist()), lookat=tuple(center.tolist()), follow=follow)


def _squares(eye: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return the brightness ``[P]`` of a floor of 1 m squares where these rays meet it. Distant squares fade."""
    distances = float(eye[2]) / np.maximum(-directions[:, 2], 1e-3)
    x, y = (np.floor(float(eye[axis]) + distances * directions[:, axis]).astype(np.int32) for axis in range(2))
    return 1 - ((x + y) & 1).astype(np.float32) * 0.16 / (1 + (distances / 15) ** 2)


def _match_bodies(asset: Any, labels: list[str]) -> tuple[list[int], list[int]]:
    """Return the indices of the asset's bodies, and those of their copies among the prim paths ``labels``."""
    inside = re.compile(f"{asset.cfg.prim_path}(/.*)?")
    copies = {label.rsplit("/", 1)[-1]: index for index, label in enumerate(labels) if inside.fullmatch(label)}
    found = [index for index, name in enumerate(asset.body_names) if name in copies]
    return found, [copies[asset.body_names[index]] for index in found]


def _add_marker(builder: newton.ModelBuilder, shapes: tuple[Shape | Surface, ...]) -> int:
    body = builder.add_body(mass=1.0)
    for shape in shapes:
        if isinstance(shape, Surface):
            mesh = newton.Mesh(shape.mesh.vertices, shape.mesh.faces.flatten(), compute_inertia=False)
            builder.add_shape_mesh(body, mesh=mesh, color=shape.color)
            continue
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
