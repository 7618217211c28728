"""A process that ends a local Ray and removes its folder once the driver is gone, however that came about.

Most of Ray dies with the driver, but its two node agents would linger for a minute.
"""

import contextlib
import os
import select
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator

import psutil

SCAN_SECONDS = 0.5
FOLLOW_SECONDS = 2


@contextlib.contextmanager
def reaping(folder: str) -> Iterator[Callable[[], object]]:
    """What this process starts between entering and calling the given function, and its offspring, die on leaving."""
    earlier = [str(child.pid) for child in psutil.Process().children(recursive=True)]
    command = [sys.executable, "-P", __file__, folder, str(os.getpid()), *earlier]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True) as reaper:
        pipe = reaper.stdin
        assert pipe is not None
        yield lambda: pipe.write(b"\n")


def _reap(folder: str, driver: int, spared: set[int]) -> None:
    found: set[psutil.Process] = set()
    started = False
    while not started:
        started = bool(select.select([sys.stdin], [], [], SCAN_SECONDS)[0])
        with contextlib.suppress(psutil.NoSuchProcess):
            found |= {child for child in psutil.Process(driver).children(recursive=True) if child.pid not in spared}
    # A worker ends itself when its node has gone, unless it is frozen. By then it is nobody's child, so note it now.
    while not select.select([sys.stdin], [], [], FOLLOW_SECONDS)[0] or os.read(sys.stdin.fileno(), 1):
        found = _with_children(found)
    found = _with_children(found)  # the driver has closed the pipe, or died
    for process in found:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)


def _with_children(processes: set[psutil.Process]) -> set[psutil.Process]:
    live = {process.pid: process for process in processes if process.is_running()}
    return {*live.values(), *(process for process in psutil.process_iter(["ppid"]) if process.info["ppid"] in live)}


if __name__ == "__main__":
    _reap(sys.argv[1], int(sys.argv[2]), {os.getpid(), *map(int, sys.argv[3:])})
