"""The run folder: its settings, manifest, status and lock."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from ..config.changes import Change
from ..config.errors import BadInput
from ..config.resolve import validate
from ..config.settings import MAX_ACTORS, Settings
from ..config.settings.outline import Outline
from ..config.spaces import UNRECORDED, Spaces
from ..config.text import nest, read_file, to_toml
from .files import write_atomically, write_json
from .manifest import FORMAT_VERSION, describe_installation

LIVE_STATES = ("starting", "filling", "training")
_SPACES = TypeAdapter(Spaces)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._config, self._manifest = path / "config.toml", path / "manifest.json"
        self._status, self._scale = path / "status.json", path / "control" / "scale.json"

    def holds_run(self) -> bool:
        try:
            return self._manifest.is_file() and self._config.is_file()
        except OSError as error:
            raise BadInput(f"Cannot open {self.path}: {error.strerror}. Give another folder.") from None

    def require_unused(self) -> None:
        """Refuse a place that holds anything but the leavings of a start that was cut short."""
        if self.path.exists() and not self.path.is_dir():
            raise BadInput(f"{self.path} is a file, not a folder. Give another --run-dir.")
        names = {entry.name for entry in self.path.glob("[!.]*")} - {"lost+found"}
        if names == {self._manifest.name}:
            self._read_manifest()
        elif names:
            raise BadInput(f"{self.path} holds other files and no run. Give a new or empty folder as --run-dir.")

    def manifest(self) -> dict[str, Any]:
        if not self.holds_run():
            raise BadInput(f"{self.path} is not a run folder. Give the folder that `ngu train` printed.")
        return self._read_manifest()

    def settings(self) -> Settings:
        try:
            spaces = _SPACES.validate_python(self.manifest().get("spaces", UNRECORDED))
        except ValidationError:
            raise BadInput(f"Cannot read the spaces in {self._manifest}. Restore a copy of it.") from None
        return validate(Settings, nest(read_file(self._config))).with_spaces(spaces)

    def outline(self) -> Settings:
        """The settings, for reading about the run. They import nothing of the user's."""
        manifest, stored = self.manifest(), read_file(self._config)
        if ":" not in str(stored.get("learner.method")):
            return self.settings()
        return validate(Outline, nest(stored)).recorded(has_replay=manifest.get("has_replay", True))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the folder if need be, and be its only writer."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock").acquire(timeout=1)
        except Timeout:
            raise BadInput(f"Another process is training in {self.path}. Stop it, or give another --run-dir.") from None
        except OSError as error:
            raise BadInput(f"Cannot write to {self.path}: {error.strerror}. Give another --run-dir.") from None
        with lock:
            yield

    def record(
        self, settings: Settings, chosen: Sequence[str], protocol: dict[str, Any], parent: dict[str, Any] | None = None
    ) -> None:
        """Write the settings, and for a new run the manifest. `chosen` names the settings that the user gave."""
        if not self.holds_run():
            facts = {"protocol": json.loads(json.dumps(protocol, default=str), parse_constant=str)}
            facts |= {"spaces": asdict(settings.spaces)} if settings.spaces else {}
            facts |= {"has_replay": settings.has_replay} if ":" in settings.learner.method else {}
            facts |= {"parent": parent} if parent else {}
            write_json(self._manifest, describe_installation() | facts | {"chosen": list(chosen), "seed_slots": 0})
        write_atomically(self._config, to_toml(settings).encode())

    def amend_manifest(self, **facts: Any) -> None:
        write_json(self._manifest, self.manifest() | facts)

    def changes(self) -> list[Change]:
        """Of settings, in the middle of the run."""
        return [Change(**entry) for entry in self.manifest().get("changes", ())]

    def take_seed_slots(self, count: int) -> int:
        """The first of `count` slots that this run has never used, not even before a crash."""
        first = self.manifest()["seed_slots"]
        self.amend_manifest(seed_slots=first + count)
        return first

    def write_status(self, status: dict[str, Any]) -> None:
        write_json(self._status, status, durable=status.get("state") not in LIVE_STATES)

    def last_status(self) -> dict[str, Any]:
        """As it was written, or else by the last checkpoint. It is empty if neither can be read."""
        try:
            return self._written_status() or (self._recovered_status() if self._has_checkpoint() else {})
        except BadInput:
            return {}

    def _written_status(self) -> dict[str, Any] | None:
        try:
            status = self._read_json(self._status)
        except BadInput:
            return None
        return status if isinstance(status, dict) and "state" in status else None

    def _has_checkpoint(self) -> bool:
        return any(self.path.glob("checkpoints/*/state.json"))

    def _recovered_status(self) -> dict[str, Any]:
        from .recovery import recovered_status  # imported late, as `ngu status` seldom needs the time that this takes

        return recovered_status(self.path, self.outline())

    def request_actors(self, count: int) -> None:
        """Leave a request for the live run's driver."""
        try:
            self._scale.parent.mkdir(exist_ok=True)
            write_json(self._scale, {"actors": count})
        except OSError as error:
            raise BadInput(f"Cannot write {self._scale}: {error.strerror}. Scale as the user who trains.") from None

    def requested_actors(self) -> int | None:
        """None if there is no request. One that is no count of actors is passed over, as it must not end a run."""
        try:
            count = self._read_json(self._scale)["actors"]
        except (BadInput, KeyError, TypeError):
            return None
        return count if isinstance(count, int) and 1 <= count <= MAX_ACTORS else None

    def clear_requests(self) -> None:
        self._scale.unlink(missing_ok=True)

    def status(self) -> dict[str, Any]:
        """The last status written, corrected if its writer has died."""
        self.manifest()
        in_use = self._in_use()
        status = self._written_status() or self._recovered_status()
        if status["state"] in LIVE_STATES and not in_use:
            error = "The driver ended without saving. The same `ngu train` command resumes the run."
            status |= {"state": "failed", "error": error, "processes": [], "dashboard_url": None}
        return status

    def _in_use(self) -> bool:
        try:
            with FileLock(self.path / ".lock", timeout=0):
                return False
        except OSError:  # held; or read-only, and then the status stands as written
            return True

    def _read_manifest(self) -> dict[str, Any]:
        manifest = self._read_json(self._manifest)
        if not isinstance(manifest, dict) or not isinstance(version := manifest.get("format_version"), int):
            raise BadInput(f"{self.path} was not written by noisy-ngu. Give another folder.")
        if version > FORMAT_VERSION:
            raise BadInput(f"{self.path} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade.")
        return manifest

    @staticmethod
    def _read_json(path: Path) -> Any:
        try:
            return json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise BadInput(f"Cannot read {path}: {error}. Restore a copy of it.") from None


def folder_name(*words: object) -> str:
    """The words as one harmless path component."""
    return re.sub(r"^[.-]|[^\w.-]", "_", "-".join(str(word) for word in words if word != ""))


def default_folder(settings: Settings) -> Path:
    return Path("runs", folder_name(settings.env, settings.agent, settings.size, f"seed{settings.seed}"))
