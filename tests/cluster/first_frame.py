"""Times `ngu train` from the command to the first frame in its status, and lists what each process took until then.

PYTHONPATH=tests/support python tests/cluster/first_frame.py [ARGUMENTS OF ngu train]
"""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from commands import Training
from helpers import wait_for


def label(process):
    words = process.cmdline() or [process.name()]
    return next((Path(word).name for word in words if word.endswith(".py")), Path(words[0]).name[:40])


def main(*arguments):
    with tempfile.TemporaryDirectory() as folder, Training(Path(folder, "run"), *arguments) as run:
        began = time.monotonic()
        wait_for(lambda: run.status().get("frames") or run.process.poll() is not None, "the first frame")
        seconds, total = time.monotonic() - began, 0
        assert run.process.poll() is None, run.output
        first = psutil.Process(run.process.pid)
        print("started at   CPU s  process")
        for process in sorted([first, *first.children(recursive=True)], key=psutil.Process.create_time):
            with suppress(psutil.NoSuchProcess):
                total += (cpu := sum(process.cpu_times()[:4]))
                print(f"{process.create_time() - first.create_time():10.1f}{cpu:8.1f}  {label(process)}")
        print(f"The first frame came after {seconds:.1f} s, and {total:.1f} s of CPU time.")
        run.process.kill()
        wait_for(lambda: not run.processes(), "the run to tidy up")


if __name__ == "__main__":
    main(*sys.argv[1:] or ["MontezumaRevenge"])
