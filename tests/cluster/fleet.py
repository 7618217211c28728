"""What the real driver, replay and weight channel cost with a fleet of simulated `paper` actors.

PYTHONPATH=tests/support python tests/cluster/fleet.py RECORDING.npz [ACTORS[,SHARDS[,REDIS_URL]] ...]

The recording holds a real actor's sequences and a real learner's weights, and is made if it is missing. Every fleet
collects TRAFFIC steps a second in all, so that a small machine carries it, and costs are scaled to ACTOR_SPEED.
"""

import pickle
import sys
import tempfile
import time
from collections import namedtuple
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, nullcontext
from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import redis

from ngu.cluster.job import Job
from ngu.cluster.ray.local import local_ray
from ngu.cluster.supervision.child import Link
from ngu.cluster.weights.redis import RedisWeights
from ngu.config.resolve import resolve
from ngu.envs.make import probe
from ngu.tracking.checkpoints import Checkpoints
from ngu.tracking.folder import RunFolder

ACTOR_SPEED = 270  # steps a second
TRAFFIC = 16_384
SETTLING_SECONDS, SECONDS, IDLE_SECONDS = 4, 16, 4
BY_TIME = ("driver", "its main thread", "Ray's head")
RAYS_OWN = {"gcs_server": "Ray's head", "raylet": "Ray's node"}


def paper(**chosen):
    fixed = {"size": "paper", "device": "cpu", "replay.warmup": 0, "evaluator.share": 0, "frames": 10**10}
    return resolve("MontezumaRevenge", fixed | chosen, atari=True)


def record(path):
    from helpers import Rig

    rig = Rig(paper())
    blobs = [blob for _ in range(3) for blob in rig.parcel().blobs]
    sequences, weights = (np.frombuffer(data, np.uint8) for data in (b"".join(blobs), rig.learner.broadcast().blob))
    np.savez(path, sequences=sequences, ends=np.cumsum([0, *map(len, blobs)]), weights=weights)


def usage(process):
    """CPU seconds, and megabytes without the object store and the libraries."""
    memory = process.memory_info()
    return sum(process.cpu_times()[:2]), (memory.rss - memory.shared) / 1e6


Reading = namedtuple("Reading", "time status usage")


class Meter:
    """Does the work of the driver's parent process, and takes two readings once every actor is up."""

    def __init__(self, folder, actors, redis_url):
        self._folder, self._actors, self._redis_url = folder, actors, redis_url
        self.readings, self._due = [], None

    def show(self, status):
        self._folder.write_status(pickle.loads(pickle.dumps(status)).as_dict())
        assert status.restarts == 0
        print(f"{status.actors} actors, {status.frames:,} frames", end="\r", file=sys.stderr)
        if self._due is None and status.actors == self._actors and status.updates:
            self._due = time.monotonic() + SETTLING_SECONDS
        if self._due and time.monotonic() > self._due and not self.done():
            self.read(status)
            self._due = time.monotonic() + SECONDS

    def done(self):
        return len(self.readings) == 2

    def read(self, status):
        own = psutil.Process()
        found = {"driver": usage(own), "its main thread": (time.thread_time(), 0)}
        found |= {p.name: usage(psutil.Process(p.pid)) for p in status.processes if p.role != "actor"}
        for process in own.children(recursive=True):
            if name := "weights" if process.name().startswith("ray::Weight") else RAYS_OWN.get(process.name()):
                found[name] = usage(process)
        if self._redis_url:
            info = redis.Redis.from_url(self._redis_url).info()
            found["weights"] = info["used_cpu_sys"] + info["used_cpu_user"], info["used_memory_rss"] / 1e6
        self.readings.append(Reading(time.monotonic(), status, found))


def measure(sequences, weights, actors, shards=1, redis_url=None):
    from crowd import Stage

    from ngu.cluster.ray import hosted
    from ngu.cluster.ray.roles import RayRoles

    settings = paper(actors=actors, **{"replay.shards": shards})
    with ExitStack() as stack:
        folder = RunFolder(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        folder.record(settings, [], {})
        pace = TRAFFIC / settings.actors
        stage = stack.enter_context(closing(Stage(sequences, weights, pace, ACTOR_SPEED / pace)))
        stack.enter_context(mock.patch.object(hosted, "start", stage.start))
        channel = redis_url and stack.enter_context(closing(RedisWeights(redis_url)))
        job = Job(settings, probe(settings), folder, Checkpoints(folder.path), None, channel, time.monotonic(), None, 0)
        meter = Meter(folder, settings.actors, redis_url)
        job.drive(lambda launch: nullcontext(RayRoles(launch, None)), Link(print, meter.show, meter.done))
        last = meter.readings[-1].status
        time.sleep(2)
        for pause in (IDLE_SECONDS, 0):
            meter.read(last)
            time.sleep(pause)
    print(f"\n{actors} actors, {shards} shards, weights through {'Redis' if redis_url else 'Ray'}")
    report(meter.readings, job.probe.spec.frames_per_step, pace)


def cores_used(before, after):
    return {name: (cpu - before.usage[name][0]) / (after.time - before.time) for name, (cpu, _) in after.usage.items()}


def report(readings, frames_per_step, pace):
    first, last = readings[:2]
    busy, idle, status = cores_used(first, last), cores_used(*readings[2:]), last.status
    rate = (status.frames - first.status.frames) / frames_per_step / (last.time - first.time)
    print(f"{rate:,.0f} steps/s; replay holds {status.replay_bytes / 1e6:.0f} MB, at ratio {status.replay_ratio:.2f}")
    print(f"{'':16}{'cores':>8}{'idle':>8}{'further CPU ms/s for each actor':>33}{'MB':>6}")
    for name, (_, megabytes) in last.usage.items():
        # The driver's work comes with each second that an actor plays, and the others' with each step.
        each = (busy[name] - idle[name]) / rate * (pace if name in BY_TIME else ACTOR_SPEED)
        print(f"{name:16}{busy[name]:8.3f}{idle[name]:8.3f}{1000 * each:33.2f}{megabytes:6.0f}", flush=True)


def main(recording, *fleets):
    if not Path(recording).exists():
        with ProcessPoolExecutor(1) as apart:  # the driver has no torch
            apart.submit(record, recording).result()
    arrays = dict(np.load(recording))
    sequences = [arrays["sequences"][begin:end].tobytes() for begin, end in pairwise(arrays["ends"])]
    weights = arrays.pop("weights").tobytes()
    with local_ray() if fleets else nullcontext():
        for fleet in fleets:
            measure(sequences, weights, *fleet.split(",", 2))


if __name__ == "__main__":
    main(*sys.argv[1:])
