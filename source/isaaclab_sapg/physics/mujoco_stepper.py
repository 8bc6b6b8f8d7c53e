"""Steps a MuJoCo Warp model and its data with native MuJoCo, on several threads.

MuJoCo Warp's arrays stay the only record of every world, so whatever Newton writes there takes effect. Each thread
has one native model and data. For each world it copies in the state and the model values that differ between
worlds, takes one step or several, and copies the results back.
"""

from __future__ import annotations

import copy
import dataclasses
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import pairwise
from typing import Any

import mujoco
import numpy as np
import warp as wp

from .mujoco_broad_phase import broad_phase
from .mujoco_height_field import exact_spheres
from .mujoco_kernel import BodyStates, Copies, Native, Results, Steps, step_worlds
from .mujoco_pipeline import Bodies
from .mujoco_structs import struct_type, struct_view, without_timers

_STATE = ("qpos", "qvel", "act", "qacc_warmstart")
_INPUTS = (*_STATE, "ctrl", "qfrc_applied", "xfrc_applied", "mocap_pos", "mocap_quat")
_OUTPUTS = (*_STATE, "qfrc_actuator")
_FOR_CONTACTS = ("xpos", "xquat")
_FOR_BODY_FORCES = ("xipos", "subtree_com", "cvel", "cacc", "cfrc_int")
_MIN_WORLDS_PER_THREAD = 8


class _Worker:
    """One thread's native model and data, and the worlds that it steps."""

    def __init__(self, template: mujoco.MjModel, meshes: np.ndarray, start: int, stop: int) -> None:
        self.worlds = start, stop
        self.model = model = copy.copy(template)
        # These shortcuts were derived from the first world's frames and sizes when the model was compiled.
        for flags in (model.body_sameframe, model.geom_sameframe, model.site_sameframe):
            flags[:] = 0
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE | mujoco.mjtDisableBit.mjDSBL_SENSOR
        # An island's tolerance grows with its inertia, and Newton gives kinematic bodies 1e10: none is solved.
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND
        model.opt.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_AUTORESET)
        self.data = mujoco.MjData(model)
        self.model_struct, data = struct_view(model, "mjModel"), struct_view(self.data, "mjData")
        bodies = Bodies(
            self.model_struct["opt"]["disableflags"],
            model.opt.gravity,
            np.zeros((model.nbody, 3)),
            *(getattr(model if hasattr(model, name) else self.data, name) for name in Bodies._fields[3:]),
        )
        self.native = Native(
            model._address,
            self.data._address,
            int(model.opt.integrator),
            _is_mostly_weightless(model),
            bodies,
            broad_phase(model, self.data),
            self.data.qpos,
            self.data.qvel,
            model.geom_dataid,
            meshes,
            data["time"],
            data["warning"]["number"][0],
            *(data[name] for name in ("ncon", "nefc", "contact", "efc_force")),
        )
        self.parameters = self.inputs = self.outputs = _copies([])


def _is_mostly_weightless(model: mujoco.MjModel) -> bool:
    """Return whether gravity is on, and most bodies cancel it without the help of their actuators."""
    has_gravity = not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_GRAVITY
    return bool(has_gravity and (model.body_gravcomp == 1).mean() > 0.5 and not model.jnt_actgravcomp.any())


class NativeStepper:
    """Stands in for ``mujoco_warp.step(model, data)`` on the CPU."""

    def __init__(self, template: mujoco.MjModel, model: Any, data: Any, num_threads: int) -> None:
        self._model, self._data = model, data
        self.num_threads = num_threads = max(1, min(num_threads, data.nworld // _MIN_WORLDS_PER_THREAD))
        bounds = np.linspace(0, data.nworld, num_threads + 1).astype(int).tolist()
        self._workers = [_Worker(template, model.geom_dataid.numpy(), start, stop) for start, stop in pairwise(bounds)]
        self._pool = ThreadPoolExecutor(num_threads, "mujoco_cpu")
        self._timestep = model.opt.timestep.numpy()
        self._extras: tuple[bool, bool] | None = None
        self._results: Results
        self._derived: list[np.ndarray] = []
        self.model_changed = True
        """Set this after writing to the model, so that the next step reads it again."""
        self.seconds = 0.0
        """How long the threads have spent stepping, by the wall clock."""

    def step(self, steps: Steps, states: BodyStates, record_contacts: bool) -> None:
        """Advance all worlds, and write ``states``. With ``record_contacts``, :meth:`publish_contacts` may follow."""
        body_forces = bool(self._model.sensor_rne_postconstraint)
        if self.model_changed:
            self._read_model()
        if self._extras != (record_contacts, body_forces):
            self._plan_copies(record_contacts, body_forces)

        def run(thread: int) -> None:
            worker = self._workers[thread]
            worker.model.opt.timestep = self._timestep[0]
            copies = worker.parameters, worker.inputs, worker.outputs
            step_worlds(*worker.worlds, steps, worker.native, *copies, self._results, states, body_forces)

        with without_timers(), exact_spheres() if self._model.nhfield else nullcontext():
            start = time.perf_counter()
            self._on_every_thread(run)
            self.seconds += time.perf_counter() - start

    @property
    def state_before(self) -> tuple[np.ndarray, np.ndarray]:
        """Every world's ``qpos`` and ``qvel`` at the start of the recorded step."""
        return self._results.qpos_before, self._results.qvel_before

    def _on_every_thread(self, function: Callable[[int], None]) -> None:
        """Call ``function`` with each number below :attr:`num_threads`, all at once."""
        others = [self._pool.submit(function, thread) for thread in range(1, self.num_threads)]
        try:
            function(0)
        finally:  # The other threads write through raw addresses, so they must never outlive this call.
            for other in others:
                other.result()

    def publish_contacts(self) -> None:
        """Write the last step's contacts into MuJoCo Warp's list, where Newton's sensors read them."""
        results, contacts = self._results, self._data.contact
        worlds, slots = np.nonzero(np.arange(results.contacts.shape[1]) < results.ncon[:, None])
        capacity = self._data.naconmax
        results.overflow[worlds[capacity:]] |= 1
        worlds, slots = worlds[:capacity], slots[:capacity]
        found, count = results.contacts[worlds, slots].view(struct_type("mjContact"))[:, 0], len(worlds)
        self._data.nacon.fill_(count)
        contacts.worldid.numpy()[:count] = worlds
        for name in ("pos", "frame", "friction", "dist", "dim", "geom"):
            target = getattr(contacts, name).numpy()[:count]
            target[:] = found[name].reshape(target.shape)
        first_row, rows = found["efc_address"][:, None], contacts.efc_address.numpy()[:count]
        rows[:] = np.where(first_row < 0, -1, first_row + np.arange(rows.shape[1]))

    def _read_model(self) -> None:
        """Give every worker the values that all worlds share, and a list of those that differ."""
        self._derived = []
        pairs: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in self._workers]
        for group, name, values in self._per_world_fields():
            varying = np.flatnonzero((values != values[0]).any(axis=0))
            span = slice(varying[0], varying[-1] + 1) if len(varying) else slice(0)
            self._derived.append(np.ascontiguousarray(values[:, span]))
            for worker, its_pairs in zip(self._workers, pairs, strict=True):
                target = (worker.model_struct[group][name] if group else getattr(worker.model, name)).reshape(-1)
                target[:] = values[0]
                its_pairs.append((self._derived[-1], target[span]))
        for worker, its_pairs in zip(self._workers, pairs, strict=True):
            worker.parameters = _copies(its_pairs)
        self.model_changed = False

    def _per_world_fields(self) -> Iterator[tuple[str | None, str, np.ndarray]]:
        """Yield each real field that MuJoCo Warp keeps per world: its struct, its name, and ``[N or 1, size]``."""
        template = self._workers[0].model
        for group in (None, "opt", "stat"):
            batched, native = (getattr(m, group) if group else m for m in (self._model, template))
            for field in dataclasses.fields(batched):
                array, twin = getattr(batched, field.name), getattr(native, field.name, None)
                per_world = isinstance(array, wp.array) and getattr(field.type, "shape", ())[:1] == ("*",)
                if per_world and array.size and np.asarray(twin).dtype == np.float64:
                    yield group, field.name, array.numpy().reshape(len(array), -1)
        yield "opt", "impratio", self._model.opt.impratio_invsqrt.numpy()[:, None] ** -2

    def _plan_copies(self, record_contacts: bool, body_forces: bool) -> None:
        data = self._data
        outputs = (*_OUTPUTS, *(_FOR_CONTACTS * record_contacts), *(_FOR_BODY_FORCES * body_forces))
        for worker in self._workers:
            worker.inputs, worker.outputs = (
                _copies([(getattr(data, name).numpy(), getattr(worker.data, name)) for name in names])
                for names in (_INPUTS, outputs)
            )
        # MuJoCo Warp pools its contacts, so one world may hold more than its share. A contact takes at least a row.
        capacity = min(data.njmax, 4 * data.naconmax // data.nworld) if record_contacts else 0
        contacts = np.zeros((data.nworld, capacity, struct_type("mjContact").itemsize // 8))
        counts = np.zeros(data.nworld, np.int32)
        before = np.zeros_like(data.qpos.numpy()), np.zeros_like(data.qvel.numpy())
        self._results = Results(
            counts, data.nefc.numpy(), data.overflow.numpy(), contacts, data.efc.force.numpy(), *before
        )
        self._extras = record_contacts, body_forces


def _copies(pairs: list[tuple[np.ndarray, np.ndarray]]) -> Copies:
    """Return the addresses of these batched and native arrays, which their owners must keep alive."""
    rows = []
    for batched, native in pairs:
        if native.size:
            same_size = batched[0].size == native.size and (batched.dtype, native.dtype) == (np.float32, np.float64)
            if not (same_size and batched.flags.c_contiguous and native.flags.c_contiguous):
                raise RuntimeError("MuJoCo and MuJoCo Warp disagree on an array's layout. Install matching versions.")
            rows.append((batched.ctypes.data, native.ctypes.data, native.size))
    return Copies(*np.array(rows, dtype=np.int64).reshape(-1, 3).T.copy())
