"""The JSON-lines logs, and their copy for TensorBoard."""

# TensorBoard's message classes are generated as it is imported.
# pyright: reportAttributeAccessIssue=false

import json
import mmap
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary

from ..config.errors import BadInput

NAMES = ("metrics", "episodes", "system", "evaluations")

Listener = Callable[[tuple[str, list[dict[str, Any]]]], None]  # hears a log's name and its new rows


def read_log(run: Path, name: str) -> Iterator[dict[str, Any]]:
    """A log's whole rows. A live run, a full disk or a power cut may leave the last one torn, or NULs for some."""
    path = run / f"{name}.jsonl"
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if (row := _row(line)) is not None:
                    yield row
                elif line.endswith(b"\n") and line.strip() and b"\0" not in line and file.read().strip(b"\0\r\n "):
                    raise BadInput(f"Line {number} of {path} is damaged. Restore it, or leave this run out.")
    except FileNotFoundError:
        return
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error}. Restore it, or leave this run out.") from None


def scalars_of(log: str, row: dict[str, Any]) -> dict[str, float]:
    """The numbers in a row of the metrics, the system figures or the evaluations, by their names on a chart."""
    if log == "evaluations":
        row = {"mean": row["mean"]} | {f"mean_{key}": value for key, value in row["info"].items()}
    return {key if "/" in key else f"{log}/{key}": value for key, value in row.items() if key != "frames"}


def _row(line: bytes) -> dict[str, Any] | None:
    """None unless the line ends with a whole row."""
    try:
        row = json.loads(line.rpartition(b"\0")[2])
    except ValueError:
        return None
    return row if line.endswith(b"\n") and isinstance(row, dict) else None


def _sound_end(file: BinaryIO, size: int, frames: int) -> int:
    """Where the last whole row ends that lies within `size` bytes and `frames`. The log may be shorter than that."""
    if end := min(size, file.seek(0, os.SEEK_END)):
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as log:
            while end:
                start = log.rfind(b"\n", 0, end - 1) + 1
                if (row := _row(log[start:end])) is not None and row.get("frames", 0) <= frames:
                    break
                end = start
    return end


class Logs:
    def __init__(self, run: Path, sizes: dict[str, int], frames: int, listener: Listener | None = None) -> None:
        """Continue from a checkpoint, at which the logs had `sizes`. Later rows move to NAME.discarded.jsonl."""
        from tensorboard.summary.writer.event_file_writer import EventFileWriter  # slow, so the roles start first

        self._listener = listener
        self._files = {name: (run / f"{name}.jsonl").open("a+b") for name in NAMES}
        for name, file in self._files.items():
            end = file.seek(_sound_end(file, sizes.get(name, 0), frames))
            if later := file.read().replace(b"\0", b"").rstrip(b"\n"):
                with (run / f"{name}.discarded.jsonl").open("ab") as side:
                    side.write(later + b"\n")
            file.truncate(end)
        # An absolute path, because TensorBoard would take a name such as s3://x for a remote store.
        self._board = EventFileWriter(str((run / "tensorboard").absolute()), flush_secs=10)
        restart = SessionLog(status=SessionLog.START)  # makes TensorBoard drop points from this step on
        self._board.add_event(Event(wall_time=time.time(), step=frames + 1, session_log=restart))

    def write(self, name: str, rows: list[dict[str, Any]]) -> None:
        self._files[name].write("".join(json.dumps(row, allow_nan=False) + "\n" for row in rows).encode())
        self._files[name].flush()
        if rows and self._listener:
            self._listener((name, rows))

    def chart(self, frames: int, scalars: dict[str, float]) -> None:
        summary = Summary(value=[Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()])
        self._board.add_event(Event(wall_time=time.time(), step=frames, summary=summary))

    def sizes(self) -> dict[str, int]:
        """The logs' lengths, once all of that is on the disk."""
        for file in self._files.values():
            os.fsync(file.fileno())
        return {name: file.seek(0, 2) for name, file in self._files.items()}

    def close(self) -> None:
        self._board.close()
        for file in self._files.values():
            file.close()
