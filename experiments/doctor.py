"""Checks that this machine can train. Each check imports what it needs, so that one fault hides no other."""

import importlib
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from packaging.requirements import Requirement

from ..config.errors import BadInput, RunFailure

MODULES = {"ale-py": "ale_py", "faiss-cpu": "faiss", "pillow": "PIL"}  # where they are not named after the package
REINSTALL = "Install noisy-ngu again, into a new virtual environment."
MIN_CORES, MIN_MEMORY, MIN_DISK = 2, 4e9, 2e9
LARGE_CORES, LARGE_MEMORY, LARGE_GPU_MEMORY = 8, 16e9, 8e9
STEP_BYTES = 1000  # to allow in replay for a step of a busy game


@dataclass(frozen=True)
class Finding:
    state: Literal["ok", "note", "fault"]
    detail: str
    fix: str = ""


def examine(env: str | None, env_args: dict[str, Any]) -> Iterator[tuple[str, Finding]]:
    checks: dict[str, Callable[[], Finding]] = {
        "install": _install,
        "ROMs": _roms,
        "video": _video,
        "cores": _cores,
        "memory": _memory,
        "disk": _disk,
        "bf16": _bfloat16,
        "GPU": _gpu,
        "size": _size,
        "actors": _actors,
    } | ({"environment": partial(_environment, env, env_args)} if env is not None else {})
    for name, check in checks.items():
        try:
            yield name, check()
        except (BadInput, RunFailure) as error:  # these name their own fix
            yield name, Finding("fault", str(error))
        except Exception as error:  # a broken install may raise anything
            yield name, Finding("fault", f"{type(error).__name__}: {error}", REINSTALL)


def _install() -> Finding:
    needs = [need for need in map(Requirement, metadata.requires("noisy-ngu") or []) if not need.marker]
    if faults := {need: fault for need in needs if (fault := _unmet(need))}:
        wanted = " ".join(f"'{need}'" for need in faults)
        return Finding("fault", "; ".join(faults.values()), f"pip install --force-reinstall {wanted}")
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("noisy-ngu", "torch", "ray"))
    return Finding("ok", f"Python {sys.version.split()[0]}, {versions}")


def _unmet(need: Requirement) -> str | None:
    try:
        version = metadata.version(need.name)
    except metadata.PackageNotFoundError:
        return f"{need.name} is missing"
    if not need.specifier.contains(version, prereleases=True):
        return f"{need.name} is {version}, and should be {need.specifier}"
    if need.name == "ray" or (need.name == "faiss-cpu" and sys.platform != "linux"):
        return None  # Ray reads its settings as it is imported, and only Linux uses faiss
    try:
        importlib.import_module(MODULES.get(need.name, need.name.replace("-", "_")))
    except Exception as error:
        return f"{need.name} cannot be imported ({error})"
    return None


def _roms() -> Finding:
    from ale_py import ALEInterface, LoggerMode, roms

    ALEInterface.setLoggerMode(LoggerMode.Error)
    names = roms.get_all_rom_ids()
    try:
        paths = [roms.get_rom_path(name) for name in names]  # each is checked against its checksum
    except (OSError, ValueError) as error:
        return Finding("fault", str(error), "Unset ALE_ROMS_DIR, or else: pip install --force-reinstall ale-py")
    ALEInterface().loadROM(str(paths[names.index("montezuma_revenge")]))
    return Finding("ok", f"{len(names)} games")


def _video() -> Finding:
    import imageio_ffmpeg

    try:
        return Finding("ok", f"ffmpeg {imageio_ffmpeg.get_ffmpeg_version()}")
    except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
        return Finding("fault", str(error), "Install ffmpeg, and name it in IMAGEIO_FFMPEG_EXE or unset that.")


def _cores() -> Finding:
    from ..cluster.limits import cores

    if cores() < MIN_CORES:
        return Finding("note", "1, which Ray would share with training", "Train with --serial.")
    return Finding("ok", str(cores()))


def _memory() -> Finding:
    from ..cluster.limits import free_memory

    detail = f"{free_memory() / 1e9:.1f} GB free"
    if free_memory() < MIN_MEMORY:
        return Finding("note", detail, f"Ray needs about {MIN_MEMORY / 1e9:g} GB. Free some, or train with --serial.")
    return Finding("ok", detail)


def _disk() -> Finding:
    free = shutil.disk_usage(Path.cwd()).free
    detail = f"{free / 1e9:.1f} GB free here"
    return Finding("ok", detail) if free >= MIN_DISK else Finding("note", detail, "Free some, or use --run-dir.")


def _bfloat16() -> Finding:
    import torch

    from ..models.encoder import has_bfloat16

    if has_bfloat16(torch.device("cpu")):
        return Finding("ok", "the CPU computes in it")
    return Finding("note", "the CPU lacks it, so networks run in float32", "None is needed. It is only slower.")


def _gpu() -> Finding:
    import torch

    from ..config.device import choose_device

    device = choose_device("auto")
    if device.fault:
        return Finding("note", f"there is one, but {device.fault.cause}", device.fault.fix)
    if not device.is_gpu:
        return Finding("note", "none, so the learner uses the CPU", "None is needed at size small.")
    try:
        torch.ones(2, device=device.type).sum().item()
    except RuntimeError as error:
        return Finding("fault", str(error), "Install a build of torch for this GPU, or train with --device cpu.")
    return Finding("ok", device.model)


def _recommended_size() -> tuple[str, str]:
    """And the reason."""
    import torch

    from ..cluster.limits import cores, free_memory
    from ..config.device import choose_device

    if not choose_device("auto").is_gpu:
        return "small", "large needs a GPU"
    if torch.cuda.get_device_properties(0).total_memory < LARGE_GPU_MEMORY:
        return "small", f"large needs a GPU with {LARGE_GPU_MEMORY / 1e9:g} GB"
    if cores() < LARGE_CORES or free_memory() < LARGE_MEMORY:
        return "small", f"large needs {LARGE_CORES} cores and {LARGE_MEMORY / 1e9:g} GB of free memory to feed the GPU"
    return "large", "there is a GPU, with the cores and memory to feed it"


def _size() -> Finding:
    return Finding("ok", "--size {} is recommended: {}".format(*_recommended_size()))


def _actors() -> Finding:
    """For an Atari game, by the estimates that a run starts from."""
    from ..cluster.limits import free_memory
    from ..cluster.machine import actor_count, torch_has_gpu
    from ..cluster.startup.capacity import ACTOR_BYTES, AGENT_BYTES, GAME_BYTES, RAY_BYTES
    from ..config.resolve import resolve

    settings = resolve("Pong", {"size": _recommended_size()[0]}, atari=True)
    left = free_memory() - RAY_BYTES - settings.replay.capacity * STEP_BYTES
    room = max(left // (ACTOR_BYTES + AGENT_BYTES + settings.actor.envs * GAME_BYTES), 1)
    wanted = actor_count(settings, gpu=torch_has_gpu())
    reason = "the free memory holds no more" if room < wanted else "that fills the cores, and is the default"
    return Finding("ok", f"--actors {min(wanted, room)} is recommended: {reason}")


def _environment(env: str, env_args: dict[str, Any]) -> Finding:
    from ..cluster.machine import check_memory
    from ..cluster.training import try_out
    from ..envs.names import resolve_named

    settings = resolve_named(env, {f"env_args.{key}": value for key, value in env_args.items()}, print)
    probed = try_out(settings)
    check_memory(settings, probed)
    spec = probed.spec
    kinds = {"image": "a picture of {}", "grid": "a grid of {} ids", "ids": "ids", "text": "text"}
    values = spec.vector_size - sum(block.size for block in spec.blocks)
    parts = [spec.image_shape and f"a picture of {spec.image_shape}"]
    parts += [*(kinds[block.kind].format(block.shape) for block in spec.blocks), values and f"{values} values"]
    detail = f"{settings.env} has {spec.actions} actions, and shows {' and '.join(filter(None, parts))}"
    if (probed.observations == probed.observations[0]).all():
        return Finding("note", f"{detail}, which random play never changed", "Check that step returns the new state.")
    return Finding("ok", detail)
