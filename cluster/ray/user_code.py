"""The user's own modules, which a cluster's workers need in order to build an environment or a part of the agent."""

import site
import sys
from pathlib import Path

from ...config.errors import BadInput

MAX_BYTES = 100_000_000


def user_modules(env: str, bonus: str = "", *parts: str) -> list[Path]:
    """The files and package folders imported so far that are not installed. Call it after trying them all out."""
    if ":" not in "".join([env, bonus, *parts]):
        return []
    installed = [*site.getsitepackages(), site.getusersitepackages(), Path(site.__file__).parent]
    found: set[Path] = set()
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__spec__", None)
        if spec is None or spec.name != name or "." in name or name in ("ngu", "sitecustomize"):
            continue
        places = spec.submodule_search_locations or ([spec.origin] if spec.has_location else [])
        found |= {path for path in map(Path, places) if path.is_dir() or path.suffix == ".py"}
    found = {path for path in found if not any(path.is_relative_to(folder) for folder in installed)}
    size = 0
    for path in found:
        for file in path.rglob("*") if path.is_dir() else [path]:
            size += file.stat().st_size if file.is_file() else 0
            if size > MAX_BYTES:
                raise BadInput(
                    f"With {path}, the modules to send to the workers pass {MAX_BYTES / 1e6:g} MB. "
                    "Move its large files out, or install it on every node."
                )
    return sorted(found)
