"""Hands a run's rows to an experiment tracker, in such a way that no fault or delay of its can reach the training."""

import json
import subprocess
import sys
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from threading import Semaphore
from typing import Any

from ..config.settings import Settings
from ..config.text import flatten
from .files import write_json
from .folder import RunFolder
from .logs import read_log, scalars_of
from .services import Opening

SENT_LOGS = ("metrics", "evaluations", "system")
CLOSING_SECONDS = 60
STOPPING_SECONDS = 10  # after a signal, which a SIGKILL may follow
MAX_BACKLOG = 50_000  # rows


class Relay:
    def __init__(self, name: str, folder: RunFolder, settings: Settings, tell: Callable[[str], None]) -> None:
        """Start the process that talks to the tracker `name`. One that is new to the run first gets its past."""
        self._name, self._folder, self._tell, self._failed, run = name, folder, tell, False, folder.path
        record, self._log = run / "trackers" / f"{name}.json", run / "trackers" / f"{name}.log"
        record.parent.mkdir(exist_ok=True)
        try:
            self._known = json.loads(record.read_bytes())
        except (OSError, ValueError):
            self._known = {"id": uuid.uuid4().hex, "has_past": False}
            write_json(record, self._known)
        self._record, self._writer, self._room = record, ThreadPoolExecutor(1, name), Semaphore(MAX_BACKLOG)
        command = [sys.executable, "-P", "-m", "ngu.tracking.services", name]
        with self._log.open("wb") as log:  # in a session of its own, so that it outlives Ctrl-C and gets the last rows
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
            )
        self._send(asdict(Opening(self._known["id"], run.resolve().name, flatten(settings.model_dump(mode="json")))))
        for log in () if self._known["has_past"] else SENT_LOGS:
            self.hear(log, list(read_log(run, log)))
        write_json(record, self._known | {"has_past": True})
        tell(f"Tracking with {name}. Its messages are in {self._log}")

    def hear(self, log: str, rows: list[dict[str, Any]]) -> None:
        if log in SENT_LOGS and not self._has_failed():
            for row in rows:
                self._send([row["frames"], scalars_of(log, row)])

    def close(self) -> None:
        self._send(state := self._folder.last_status().get("state", "failed"))
        seconds = STOPPING_SECONDS if state == "stopped" else CLOSING_SECONDS
        try:
            self._process.wait(seconds)
            self._has_failed()
        except subprocess.TimeoutExpired:
            self._give_up(f"It had not finished {seconds} s after the training")
        finally:
            self._process.kill()
            self._process.wait()
            self._writer.shutdown(cancel_futures=True)
            with suppress(OSError):
                self._pipe.close()

    @property
    def _pipe(self) -> Any:
        return self._process.stdin

    def _send(self, message: Any) -> None:
        def write() -> None:
            self._pipe.write(json.dumps(message).encode() + b"\n")
            self._pipe.flush()
            self._room.release()

        if self._room.acquire(blocking=False):
            self._writer.submit(write)  # a broken pipe stays in the future, and shows as the process's exit status
        elif not self._failed:
            self._process.kill()
            self._give_up(f"It fell {MAX_BACKLOG:,} rows behind")

    def _has_failed(self) -> bool:
        if not self._failed and self._process.poll():
            last = self._log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
            self._give_up(last.rstrip(".") or f"It ended with status {self._process.returncode}")
        return self._failed

    def _give_up(self, cause: str) -> None:
        self._failed = True
        write_json(self._record, self._known | {"has_past": False})
        self._tell(f"Tracking with {self._name} failed, which does not affect the run. {cause}. See {self._log}")
