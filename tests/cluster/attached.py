"""Times an actor on Ray, with a learner that trains on its steps, against the same actor alone, in alternating turns.

PYTHONPATH=tests/support python tests/cluster/attached.py [SIZE]
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from commands import Training
from helpers import Rig

from ngu.cluster.machine import use_threads
from ngu.tracking.folder import RunFolder

TURNS, SECONDS = 3, 20
# The learner begins at once, and its ratio is one that a single thread keeps up with.
OPTIONS = ["--actors", "1", "--set", "evaluator.share=0", "--set", "replay.warmup=5000", "--set", "replay.ratio=0.8"]


def attached(run):
    """Steps a second. Each end is a status that has just been written."""

    def fresh():
        before = run.status()["frames"]
        return run.until(lambda status: status["frames"] > before)

    fresh()
    first = fresh()
    time.sleep(SECONDS)
    last = fresh()
    return (last["frames"] - first["frames"]) / 4 / (last["seconds"] - first["seconds"])


def alone(run, actor):
    processes = run.processes()
    for process in processes:
        process.suspend()
    began = time.monotonic()
    while (took := time.monotonic() - began) < SECONDS / 4:  # Ray takes a node that is silent for longer to be dead
        actor.step()
    for process in processes:
        process.resume()
    return actor.report().steps / took


def main(size="paper"):
    with (
        tempfile.TemporaryDirectory() as folder,
        Training(Path(folder, "run"), "MontezumaRevenge", "--size", size, *OPTIONS) as run,
    ):
        run.until(lambda status: status["updates"] > 1)
        use_threads(1)
        actor = Rig(RunFolder(run.folder).settings()).actor
        rates = [(attached(run), alone(run, actor)) for _ in range(TURNS)]
        for pair in rates:
            print("attached {:.0f}, alone {:.0f} steps/s".format(*pair))
        print(f"The median ratio is {median(on / off for on, off in rates):.2f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
