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


@contextlib.contextmanager
def reaping(folder: str) -> Iterator[Callable[[], object]]:
    """What this process starts between entering and calling the given function is killed on leaving."""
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
    sys.stdin.read()  # returns when the driver closes the pipe, or dies
    for process in found:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _reap(sys.argv[1], int(sys.argv[2]), {os.getpid(), *map(int, sys.argv[3:])})
