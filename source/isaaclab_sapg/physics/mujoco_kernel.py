"""The loop that steps a range of worlds through one native MuJoCo model. Compiled, so that it holds no GIL."""

from __future__ import annotations

import ctypes
from typing import NamedTuple

import mujoco
import numba
import numpy as np

from .mujoco_structs import LIBRARY, doubles_at, floats_at

_mj_step, _mj_rne_post_constraint = LIBRARY.mj_step, LIBRARY.mj_rnePostConstraint
for _function in (_mj_step, _mj_rne_post_constraint):
    _function.argtypes, _function.restype = (ctypes.c_size_t, ctypes.c_size_t), None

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
    qvel: np.ndarray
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


@numba.njit(nogil=True)
def step_worlds(
    start: int,
    stop: int,
    native: Native,
    parameters: Copies,
    inputs: Copies,
    outputs: Copies,
    results: Results,
    body_forces: bool,
) -> None:
    """Advance the worlds from ``start`` to ``stop`` by one step. A world that diverges gets NaN for its state."""
    qvel = np.empty_like(native.qvel)
    for world in range(start, stop):
        _load(parameters, world)
        usable = _load(inputs, world)
        # MuJoCo prints a warning only while its count is 0, and answers divergence by a reset, which zeroes the time.
        native.warnings[:] = 1
        native.time[0] = 1.0
        for i in range(len(qvel)):
            qvel[i] = native.qvel[i]
        if usable:
            _mj_step(native.model, native.data)
        diverged = native.time[0] <= 1.0
        if body_forces and not diverged:
            # Accelerations belong to the start of the step, so they need the velocity from then.
            for i in range(len(qvel)):
                qvel[i], native.qvel[i] = native.qvel[i], qvel[i]
            _mj_rne_post_constraint(native.model, native.data)
            for i in range(len(qvel)):
                native.qvel[i] = qvel[i]
        _store(outputs, world, diverged)
        results.ncon[world], results.nefc[world] = (0, 0) if diverged else (native.ncon[0], native.nefc[0])
        if not diverged:
            for warning in _BUFFER_WARNINGS:
                results.overflow[world] |= native.warnings[warning] > 1
            if results.contacts.shape[1] > 0:
                _record_contacts(native, results, world)
