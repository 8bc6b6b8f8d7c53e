"""A mug and a hammer, as a user's mesh files."""

import numpy as np
import trimesh


def write_tools(folder):
    folder.mkdir(exist_ok=True)
    profile = [(0, 0), (0.04, 0), (0.04, 0.09), (0.034, 0.09), (0.034, 0.008), (0, 0.008)]
    handle = trimesh.creation.torus(0.022, 0.006, 12, 6)
    handle.apply_transform(trimesh.transformations.rotation_matrix(np.pi / 2, (1, 0, 0))).apply_translation(
        (0.062, 0, 0.045)
    )
    (trimesh.creation.revolve(profile, sections=16) + handle).export(folder / "mug.obj")
    head = trimesh.creation.box((0.09, 0.03, 0.03)).apply_translation((0, 0, 0.115))
    (trimesh.creation.box((0.025, 0.02, 0.2)) + head).export(folder / "hammer.stl")
    return folder
