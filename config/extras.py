"""The packages that only some users need."""

from importlib.util import find_spec
from pathlib import Path
from shlex import quote

from .errors import BadInput

EXTRAS = {  # with their modules
    "onnx": ("onnx", "onnxruntime"),
    "wandb": ("wandb",),
    "mlflow": ("mlflow",),
    "babyai": ("minigrid",),
    "minihack": ("minihack", "nle", "pkg_resources"),
    "vizdoom": ("vizdoom",),
    "crafter": ("crafter",),
}


def require_extra(extra: str, purpose: str) -> None:
    """Without importing it."""
    if missing := [module for module in EXTRAS[extra] if find_spec(module) is None]:
        root = Path(__file__).parents[1]
        clone = (
            f"--editable {quote(f'{root}[{extra}]')}"
            if (root / "pyproject.toml").exists()
            else f"'PATH_TO_CLONE[{extra}]'"
        )
        raise BadInput(f"{purpose} needs {' and '.join(missing)}. Install that with: pip install {clone}")
