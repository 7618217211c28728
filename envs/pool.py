"""One batch of environments, stepped side by side in several processes."""

import ctypes
import gc
import itertools
import multiprocessing
import os
import signal
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, NoReturn

import numpy as np
import psutil
from gymnasium.vector import VectorEnv

from ..config.errors import BadInput, EnvFailure, RunFailure
from ..config.settings import Settings
from .batch import EnvBatch
from .faults import Faults
from .generators import seed_globals
from .guard import START_FACTOR, guarded, time_limit
from .make import make_envs

PR_SET_PDEATHSIG = 1  # from prctl.h


def make_pooled(settings: Settings, seeds: np.ndarray, processes: int) -> EnvBatch:
    """One environment for each of `seeds`. With one process, or one environment, they stay in this process."""
    if (processes := min(processes, len(seeds))) == 1:
        return make_envs(settings, len(seeds), seed=int(seeds[0]), patience=settings.actor.patience)
    seed_globals(int(seeds[0]))
    pool = EnvPool(settings, seeds, processes)
    return EnvBatch(pool, pool.env_spec, pool.faults)


class Stepper(NamedTuple):
    process: psutil.Process
    pipe: Connection
    envs: slice


class EnvPool(VectorEnv):
    """Each process holds a stretch of the environments. Any error that gets out of a call has closed the pool."""

    def __init__(self, settings: Settings, seeds: np.ndarray, processes: int) -> None:
        self.num_envs, self.faults = len(seeds), Faults()
        self._seconds = settings.actor.timeout_seconds
        self._steppers: list[Stepper] = []
        self._end = weakref.finalize(self, _end, self._steppers)
        make = partial(make_envs, settings, patience=settings.actor.patience)
        for first, end in itertools.pairwise(len(seeds) * index // processes for index in range(processes + 1)):
            build = partial(make, end - first, seed=int(seeds[first]), first=first)
            self._steppers.append(Stepper(*_fork(build), slice(first, end)))
        self.env_spec = self._call("build", START_FACTOR)[0]

    @property
    def pids(self) -> list[int]:
        return [stepper.process.pid for stepper in self._steppers]

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, ...]:
        """`seed` is a list, with one for each environment."""
        return _joined(self._call("reset", START_FACTOR, seed))

    def step(self, actions: np.ndarray) -> tuple[Any, ...]:
        return _joined(self._call("step", 1, actions))

    def close_extras(self, **_: Any) -> None:
        with suppress(RunFailure, TimeoutError):  # nothing more is wanted of them
            self._call("close", START_FACTOR)
        self._end()

    def _call(self, method: str, factor: int, values: Any = None) -> list[Any]:
        """Each process keeps its own time limit. The one here is for a hang in compiled code, and allows a rebuild."""
        try:
            with time_limit(self._seconds * (factor + START_FACTOR)):
                for _, pipe, envs in self._steppers:
                    with suppress(OSError):  # its death is reported below
                        pipe.send((method, self._seconds * factor, None if values is None else values[envs]))
                return [self._receive(stepper) for stepper in self._steppers]
        except BaseException:
            self._end()
            raise

    def _receive(self, stepper: Stepper) -> Any:
        whose = f"The process of environments {stepper.envs.start} to {stepper.envs.stop - 1}"
        try:
            while not stepper.pipe.poll(self._seconds):
                if stepper.process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
                    raise EnvFailure(f"{whose} is frozen.")
            result, faults = stepper.pipe.recv()
        except (EOFError, ConnectionError):
            raise EnvFailure(f"{whose} has died, as by a segmentation fault or for want of memory.") from None
        self.faults.count += faults.count
        self.faults.first = self.faults.first or faults.first
        self.faults.dropped += faults.dropped
        if isinstance(result, Exception):
            raise result
        return result


def _joined(results: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    """The processes' results as one: arrays [n, ...], and last their infos, which may lack each other's keys."""
    *arrays, infos = zip(*results, strict=True)
    blanks = [np.zeros(len(observation), bool) for observation in arrays[0]]
    keys = dict.fromkeys(key for info in infos for key in info)
    merged = {key: np.concatenate([a.get(key, b) for a, b in zip(infos, blanks, strict=True)]) for key in keys}
    return *map(np.concatenate, arrays), merged


def _end(steppers: list[Stepper]) -> None:
    """Kill them, and whatever their environments have started."""
    while steppers:
        process, pipe, _ = steppers.pop()
        pipe.close()
        with suppress(psutil.NoSuchProcess):
            for each in (process, *process.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        process.wait()


def _fork(build: Callable[[], EnvBatch]) -> tuple[psutil.Process, Connection]:
    """A fork starts at once, and knows whatever the user's program has registered."""
    ours, theirs = multiprocessing.Pipe()
    if not (pid := os.fork()):
        try:
            ours.close()
            _leave_parent()
            _serve(build, theirs)
        finally:
            os._exit(0)
    theirs.close()
    return psutil.Process(pid), ours


def _leave_parent() -> None:
    gc.freeze()  # the parent's garbage may hold a GPU's memory, which a fork must not touch
    for number in (signal.SIGINT, signal.SIGTERM):  # the parent decides when to stop
        signal.signal(number, lambda *_: None)
    if sys.platform == "linux":  # otherwise it ends when it next reads the pipe
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    sys.stdout = sys.stderr = os.fdopen(2, "w", buffering=1, closefd=False)  # the live display stays the parent's
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # the parent's threads are not here


def _serve(build: Callable[[], EnvBatch], pipe: Connection) -> NoReturn:
    """Answer each call with its result or its error, and the faults that were borne meanwhile."""
    batch: Any = None
    while True:
        method, seconds, values = pipe.recv()
        try:
            with guarded(seconds):
                if method == "build":
                    batch = build()
                    result = batch.spec
                elif method == "reset":
                    result = batch.envs.reset(seed=values)
                else:
                    result = batch.envs.step(values) if method == "step" else batch.close()
        except (BadInput, RunFailure) as error:
            result = error
        faults = batch.faults if batch else Faults()
        pipe.send((result, faults))
        faults.count, faults.first, faults.dropped = 0, "", []
