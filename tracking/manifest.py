"""What a run was made with."""

import json
import os
import platform
import subprocess
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

FORMAT_VERSION = 2

_PACKAGES = ("noisy-ngu", "torch", "ray", "gymnasium", "ale-py", "numpy", "faiss-cpu")


def describe_installation() -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version()} | _versions(),
        "commit": _commit(),
        "hardware": {
            "system": platform.platform(),
            "cores": os.cpu_count(),
            "memory_bytes": psutil.virtual_memory().total,
        },
    }


def _versions() -> dict[str, str]:
    """Of those that are installed: a serial run needs no Ray."""
    return {name: found.version for name in _PACKAGES for found in [*metadata.distributions(name=name)][:1]}


def _commit() -> str | None:
    """Of this package's own checkout or git install, never of the folder that the user runs it in."""
    root = Path(__file__).parents[1]
    if (root / ".git").exists():
        command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        try:
            return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None
        except FileNotFoundError:
            return None
    origin = json.loads(metadata.distribution("noisy-ngu").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id")
