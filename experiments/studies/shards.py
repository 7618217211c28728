"""One share of a study, and the locks that let several calls fill one folder."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from ...config.errors import BadInput
from ...tracking.files import write_json, writing
from ..reports.records import STUDY_FILE

ENTRY_SECONDS = 120  # a whole job array may start at once


class Shard(NamedTuple):
    number: int  # from 1
    total: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise BadInput(f"--shard cannot be {text}: it should be K/N with K from 1 to N, such as 1/2.")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    @property
    def lock_name(self) -> str:
        return ".study.lock" if self == WHOLE else f".study-{self.number}-of-{self.total}.lock"


WHOLE = Shard(1, 1)


@contextmanager
def working_on(folder: Path, shard: Shard, listing: dict[str, Any]) -> Iterator[None]:
    """Be the only call that works on this share's runs, and write the `listing` of all the runs for reports.

    Shares lie apart only if they divide one listing by one number, so any other live call is a clash.
    """
    path = folder / STUDY_FILE
    with ExitStack() as stack:
        with writing(path, "--dir"), FileLock(folder / ".entry.lock", timeout=ENTRY_SECONDS):
            live = [lock.name for lock in folder.glob(".study*.lock") if _is_held(lock)]
            if any(name == shard.lock_name or not name.endswith(f"-of-{shard.total}.lock") for name in live):
                raise BadInput(
                    f"A study is running in {folder}, on runs that this call would take too. "
                    "Stop it, or give another --dir, or another --shard K/N with the same N."
                )
            if not live:
                write_json(path, listing)
            elif json.loads(path.read_bytes())["runs"] != listing["runs"]:
                raise BadInput(f"A study is running in {folder} with other runs. Let its shards end, and try again.")
            stack.enter_context(FileLock(folder / shard.lock_name, timeout=1))
        yield


def _is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True
