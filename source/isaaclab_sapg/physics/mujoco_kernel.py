"""The loop that steps a range of worlds through one native MuJoCo model. Compiled, so that it holds no GIL."""

from __future__ import annotations

from typing import NamedTuple

import mujoco
import numba
import numpy as np

from . import mujoco_pipeline as pipeline
from .mujoco_broad_phase import BroadPhase, enclose_geoms
from .mujoco_structs import doubles_at, floats_at

_LIMIT = mujoco.mjMAXVAL
_BUFFER_WARNINGS = int(mujoco.mjtWarning.mjWARN_CONTACTFULL), int(mujoco.mjtWarning.mjWARN_CNSTRFULL)


class Copies(NamedTuple):
    """Pairs of a float32 array ``[N, size]`` for all worlds and a float64 array ``[size]`` for one, by address."""

    batched: np.ndarray
    native: np.ndarray
    sizes: np.ndarray


class Native(NamedTuple):
    """One thread's model and data. The arrays are views into them."""

    model: int
    data: int
    integrator: int
    replaces_gravity: bool
    bodies: pipeline.Bodies
    broad_phase: BroadPhase
    qpos: np.ndarray
    qvel: np.ndarray
    geom_dataid: np.ndarray
    meshes: np.ndarray
    """``[N or 1, geoms]``: each world's ``geom_dataid``."""
    time: np.ndarray
    warnings: np.ndarray
    ncon: np.ndarray
    nefc: np.ndarray
    contact: np.ndarray
    efc_force: np.ndarray
    """This and ``contact`` hold an address, which changes from step to step."""


class Results(NamedTuple):
    """What every world reports besides its state. The first axis is the world."""

    ncon: np.ndarray
    nefc: np.ndarray
    overflow: np.ndarray
    contacts: np.ndarray
    """``[N, capacity, words]``: raw ``mjContact`` records. A capacity of 0 records none."""
    efc_force: np.ndarray
    qpos_before: np.ndarray
    qvel_before: np.ndarray
    """With ``qpos_before``, the state at the start of one of the steps."""


class BodyStates(NamedTuple):
    """Newton's arrays for the bodies of all worlds."""

    rows: np.ndarray
    """``[N, MuJoCo's bodies]``: where each body is in the other two, or -1 if it is not to be written."""
    poses: np.ndarray
    velocities: np.ndarray


class Steps(NamedTuple):
    """How many of MuJoCo's steps to take, and the one at whose start the state is recorded."""

    total: int = 1
    recorded: int = 0


@numba.njit
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@numba.njit
def _load(copies: Copies, world: int) -> bool:
    """Copy a world's values in, and return whether they are all usable."""
    usable = True
    for pair in range(len(copies.sizes)):
        size = copies.sizes[pair]
        source, target = (
            floats_at(copies.batched[pair] + 4 * size * world, size),
            doubles_at(copies.native[pair], size),
        )
        for i in range(size):
            target[i] = source[i]
            usable &= abs(source[i]) < _LIMIT
    return usable


@numba.njit
def _store(copies: Copies, world: int, diverged: bool) -> None:
    for pair in range(len(copies.sizes)):
        size = copies.sizes[pair]
        target, source = (
            floats_at(copies.batched[pair] + 4 * size * world, size),
            doubles_at(copies.native[pair], size),
        )
        for i in range(size):
            target[i] = np.nan if diverged else source[i]


@numba.njit
def _record_contacts(native: Native, results: Results, world: int) -> None:
    _, capacity, words = results.contacts.shape
    ncon, nefc = native.ncon[0], native.nefc[0]
    if ncon > capacity or nefc > results.efc_force.shape[1]:
        results.overflow[world] |= 1
        results.ncon[world] = 0
        return
    contacts, forces = doubles_at(native.contact[0], (ncon, words)), doubles_at(native.efc_force[0], nefc)
    for i in range(ncon):
        for word in range(words):
            results.contacts[world, i, word] = contacts[i, word]
    for i in range(nefc):
        results.efc_force[world, i] = forces[i]


@numba.njit
def _advance(native: Native, steps: Steps, qvel_before: np.ndarray, results: Results, world: int) -> bool:
    """Step the world that is loaded. Return False if it diverged."""
    # MuJoCo prints a warning only while its count is 0, and answers divergence by a reset, which zeroes the time.
    native.warnings[:] = 1
    native.time[0] = 1.0
    enclose_geoms(native.broad_phase)
    for step in range(steps.total):
        if step == steps.recorded:
            _copy(native.qpos, results.qpos_before[world])
            _copy(native.qvel, results.qvel_before[world])
        _copy(native.qvel, qvel_before)
        pipeline.step(native.model, native.data, native.integrator, native.broad_phase)
        if native.time[0] <= 1.0:
            return False
    return True


@numba.njit(nogil=True, cache=True)
def step_worlds(
    start: int,
    stop: int,
    steps: Steps,
    native: Native,
    parameters: Copies,
    inputs: Copies,
    outputs: Copies,
    results: Results,
    states: BodyStates,
    body_forces: bool,
) -> None:
    """Advance the worlds from ``start`` to ``stop`` by some steps. A world that diverges gets NaN for its state."""
    qvel_before = np.empty_like(native.qvel)
    for world in range(start, stop):
        _load(parameters, world)
        if len(native.meshes) > 1:
            _copy(native.meshes[world], native.geom_dataid)
        is_sound = _load(inputs, world)
        if native.replaces_gravity:
            pipeline.replace_gravity(native.bodies)
        is_sound = is_sound and _advance(native, steps, qvel_before, results, world)
        if native.replaces_gravity:
            pipeline.restore_gravity(native.bodies)
        if is_sound and body_forces:
            pipeline.compute_body_forces(native.model, native.data, native.qvel, qvel_before)
        _store(outputs, world, not is_sound)
        if not is_sound:
            results.ncon[world] = results.nefc[world] = 0
            for row in states.rows[world]:
                if row >= 0:
                    states.poses[row] = states.velocities[row] = np.nan
            continue
        results.ncon[world], results.nefc[world] = native.ncon[0], native.nefc[0]
        for warning in _BUFFER_WARNINGS:
            results.overflow[world] |= native.warnings[warning] > 1
        if results.contacts.shape[1] > 0:
            _record_contacts(native, results, world)
        pipeline.write_body_states(
            native.model, native.data, native.bodies, states.rows[world], states.poses, states.velocities
        )
