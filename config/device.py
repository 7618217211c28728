"""Where the learner computes. This is the one place that chooses, and that says why a GPU cannot be used."""

import os
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from .errors import BadInput, RunFailure
from .settings import Settings

GPU = "cuda"  # torch's name for the type of device
ROOT = Path("/")
CARD_FILES = ("dev/nvidia[0-9]*",)
OTHER_CARD_FILES = ("dev/dxg", "dev/kfd")  # WSL's and AMD's, which mere graphics have too: tried, but never missed
CONTAINER_FILES = (".dockerenv", "run/.containerenv", ".singularity.d", "var/run/secrets/kubernetes.io")
NVIDIA, DISPLAY_CLASS = "0x10de", "0x03"  # on the PCI bus
OUT_OF_MEMORY = ("CUDA out of memory", "CUDA error: out of memory", "_STATUS_ALLOC_FAILED")


class Fault(NamedTuple):
    """Why a GPU that is there cannot be used."""

    cause: str
    fix: str


class Device(NamedTuple):
    type: str  # as torch names it
    model: str = ""  # of a GPU
    fault: Fault | None = None  # which left the CPU as the only choice

    def __str__(self) -> str:
        return f"{self.type} ({self.model})" if self.model else self.type

    @property
    def is_gpu(self) -> bool:
        return self.type != "cpu"

    @property
    def warning(self) -> str | None:
        return self.fault and (
            f"Warning: there is a GPU, but {self.fault.cause}, so the learner uses the CPU. {self.fault.fix} "
            "--device cpu silences this."
        )


def choose_device(wanted: str) -> Device:
    """For the setting `device`, on this machine. It opens no CUDA context, so asking takes no GPU memory."""
    found = Device("cpu") if wanted == "cpu" else _best(ask_torch=wanted == "cuda" or "torch" in sys.modules)
    if wanted == "cuda" and not found.is_gpu:
        cause, fix = found.fault or ("torch finds none", "Install a CUDA build of torch on a machine that has one.")
        raise BadInput(f"--device cuda needs a GPU, and {cause}. {fix} Or use --device cpu.")
    return found


def _best(*, ask_torch: bool) -> Device:
    """torch takes seconds to import, which a machine with no sign of a GPU is spared."""
    present = shutil.which("nvidia-smi") or _any_of(CARD_FILES) or _on_the_bus()
    if not (present or ask_torch or _any_of(OTHER_CARD_FILES)):
        return Device("cpu")
    import torch

    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        if torch.cuda.is_available():
            model = torch.cuda.get_device_name()
            if torch.version.hip or _has_kernels(torch.cuda.get_arch_list(), *torch.cuda.get_device_capability()):
                return Device(GPU, model)
            cause = f"this build of torch has no kernels for the {model}"
            return Device("cpu", fault=Fault(cause, "Install one that has, from pytorch.org/get-started."))
    complaint = str(complaints[0].message) if complaints else ""
    return Device("cpu", fault=_unreached(torch.version.cuda, complaint) if present else None)


def _has_kernels(built: list[str], major: int, minor: int) -> bool:
    """A binary (`sm_80`) serves the later cards of its generation, and source (`compute_80`) all later cards."""
    card = 10 * major + minor
    versions = [(name.startswith("sm_"), int("".join(filter(str.isdigit, name)))) for name in built]
    return not built or any(number <= card and (number // 10 == major or not binary) for binary, number in versions)


def _unreached(cuda: str | None, complaint: str) -> Fault:
    """`cuda` is the version that torch was built for, and `complaint` what it said as it looked for a GPU."""
    if cuda is None:
        return Fault("torch is a CPU build", "Install a CUDA build of torch, from pytorch.org/get-started.")
    if "too old" in complaint:
        return Fault(
            f"its driver is too old for torch's CUDA {cuda}",
            "Update the NVIDIA driver, or install a build of torch for the CUDA version that nvidia-smi shows.",
        )
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None and not complaint:
        return Fault(f"CUDA_VISIBLE_DEVICES={visible!r} hides it", "Unset that, or ask the scheduler for a GPU.")
    if _any_of(CONTAINER_FILES) and not _any_of(CARD_FILES + OTHER_CARD_FILES):
        return Fault(
            "this container was not given it",
            "Install the NVIDIA Container Toolkit and start the container with --gpus all (Apptainer: --nv).",
        )
    said = f" ({complaint.splitlines()[0].partition(' (Triggered')[0]})" if complaint else ""
    return Fault(
        f"torch cannot reach its driver{said}",
        f"Install or reload an NVIDIA driver for CUDA {cuda}, and check it with nvidia-smi.",
    )


def _any_of(patterns: tuple[str, ...]) -> bool:
    return any(any(ROOT.glob(pattern)) for pattern in patterns)


def _on_the_bus() -> bool:
    """A card shows there even with no driver, and in a container that was not given it."""
    cards = (path.parent for path in ROOT.glob("sys/bus/pci/devices/*/vendor") if path.read_text().strip() == NVIDIA)
    return any((card / "class").read_text().startswith(DISPLAY_CLASS) for card in cards)


@contextmanager
def gpu_memory_explained(settings: Settings, setting: str = "learner.batch_size") -> Iterator[None]:
    """Turn a lack of GPU memory into a `RunFailure` that names the `setting` which sizes the work within."""
    try:
        yield
    except RuntimeError as error:
        if type(error).__name__ != "OutOfMemoryError" and not any(words in str(error) for words in OUT_OF_MEMORY):
            raise
        section, name = setting.split(".")
        now = getattr(getattr(settings, section), name)
        raise RunFailure(
            f"The GPU ran out of memory. Lower {setting}: add --change {setting}={max(now // 2, 1)} to the same "
            "command, or --set for a new run, where replay.length, network.image_size and network.width count too. "
            "nvidia-smi shows what else is using the GPU."
        ) from error
