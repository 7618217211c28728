"""How the roles share this machine, and whether a run fits it."""

import ctypes
import sys

import numpy as np

from ..config.device import choose_device
from ..config.errors import BadInput
from ..config.settings import Settings
from ..envs.make import Probe
from ..replay.sequence import SequenceCodec
from .limits import cores, free_memory

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from malloc.h
MAX_LEARNER_THREADS = 8
SEQUENCE_OVERHEAD = 64  # bytes for its Python object and its priority
ROW_ESTIMATE = 8  # compressed bytes for a row's rewards and action
WEIGHT_COPIES = 4  # beside each actor's: the learner's, the evaluator's, and two on the way
MAX_REDIS_BYTES = 500_000_000
MIN_SCENE_SIDE = 12  # shrunk, it still holds a patch of the attention


def learner_threads(settings: Settings, *, gpu: bool) -> int:
    return settings.learner.threads or (1 if gpu else min(max(cores() // 2, 1), MAX_LEARNER_THREADS))


def actor_count(settings: Settings, *, gpu: bool) -> int:
    """By default one for each core that the learner leaves, and one more to use what it leaves of its own."""
    return settings.actors or max(cores() - learner_threads(settings, gpu=gpu) + 1, 1)


def use_threads(count: int) -> None:
    """Set this process's compute threads. An inherited OMP_NUM_THREADS does not override it."""
    import torch

    torch.set_num_threads(count)
    torch.set_flush_denormal(True)  # decaying optimiser state would otherwise slow a CPU many times over
    if sys.platform == "linux":
        import faiss

        _keep_freed_memory()
        faiss.omp_set_num_threads(count)


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and every update would then fault the same pages in again."""
    for option, value in ((M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, 2**31 - 1)):
        ctypes.CDLL(None).mallopt(option, value)


def torch_has_gpu() -> bool:
    return choose_device("auto").is_gpu


def check_device(settings: Settings) -> None:
    """Refuse a GPU that this machine cannot give."""
    if settings.device == "cuda":
        choose_device(settings.device)


def check_memory(settings: Settings, probe: Probe) -> None:
    """Refuse a replay or a batch that cannot fit, judging by how well the probe's observations compress."""
    available, replay = free_memory(), settings.replay
    batch, per_step = _batch_bytes(settings, probe), _step_bytes(settings, probe)
    if batch > available:
        raise BadInput(
            f"One batch needs over {batch / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is free. "
            "Lower learner.batch_size or replay.length."
        )
    if replay.capacity * per_step > available - batch:
        raise BadInput(
            f"A replay of {replay.capacity:,} steps needs about {replay.capacity * per_step / 1e9:,.1f} GB of memory, "
            f"and {available / 1e9:,.1f} GB is free. "
            f"Lower it, as with --set replay.capacity={int((available - batch) / per_step / 2)}."
        )


def learning_bytes(settings: Settings, probe: Probe) -> int:
    """Of a batch and a full replay."""
    return _batch_bytes(settings, probe) + int(settings.replay.capacity * _step_bytes(settings, probe))


def _batch_bytes(settings: Settings, probe: Probe) -> int:
    values = settings.learner.batch_size * settings.replay.rows * probe.spec.size
    return values * (4 + np.dtype(probe.spec.dtype).itemsize)


def _step_bytes(settings: Settings, probe: Probe) -> float:
    if not settings.has_replay:
        return 0
    codec, replay = SequenceCodec(settings, probe.spec), settings.replay
    record = np.zeros(1, codec.dtype)
    record["observation"] = probe.observations[np.arange(-replay.rows, 0) % len(probe.observations)]
    sequence = len(codec.compress(record)[0]) + record["state"].nbytes + replay.rows * ROW_ESTIMATE + SEQUENCE_OVERHEAD
    return sequence / replay.period


def check_weights(settings: Settings, probe: Probe, *, redis: bool) -> None:
    """Refuse weights that, once fully grown, would not fit into memory or through Redis."""
    copies = WEIGHT_COPIES + min(actor_count(settings, gpu=False), cores())
    settings.algorithm.require_fit(probe.spec, free_memory() // copies, "this machine's free memory allows")
    if redis:
        settings.algorithm.require_fit(probe.spec, MAX_REDIS_BYTES, "Redis carries")


def check_scenes(settings: Settings, probed: Probe) -> None:
    spec, side = probed.spec, settings.network.picture_side
    picture = spec.image_shape and min(*spec.image_shape[:2], settings.network.image_size) >= max(side, MIN_SCENE_SIDE)
    if settings.network.scenes and not (picture and spec.dtype == "uint8" and not spec.vector_size):
        raise BadInput(
            f"network.scenes needs observations that are one uint8 picture of {max(side, MIN_SCENE_SIDE)} pixels "
            f"a side or more, and those of {settings.env} are not. Leave it out, and the places bonus with it."
        )
