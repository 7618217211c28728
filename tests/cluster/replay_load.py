"""How many steps a second one replay service on Ray takes in from a simulated fleet, while it is sampled.

PYTHONPATH=tests/support python tests/cluster/replay_load.py [SIZE [ACTORS]]
"""

import asyncio
import sys
import time

import numpy as np
import psutil
from helpers import Rig, settings_for

from ngu.cluster.ray.local import local_ray

SECONDS = 20


async def load(replay, parcel, actors):
    """Each actor sends a real parcel as soon as its last is answered. The learner takes no time."""

    async def act():
        while True:
            await replay.insert.remote(parcel)

    async def learn():
        samples = []
        while True:
            samples = await replay.exchange.remote([(sample.ids, np.ones(len(sample.ids))) for sample in samples])

    async def reading():
        return np.array([(await replay.stats.remote()).earning_steps, time.monotonic(), sum(process.cpu_times()[:2])])

    process = psutil.Process((await replay.process.remote()).pid)
    tasks = [asyncio.create_task(job()) for job in [learn, *[act] * actors]]
    await asyncio.sleep(5)
    before = await reading()
    await asyncio.sleep(SECONDS)
    steps, seconds, cpu = await reading() - before
    for task in tasks:
        task.cancel()
    print(f"{steps / seconds:,.0f} steps/s from {actors} actors, with replay on {cpu / seconds:.2f} of a core")


def main(size="paper", actors="256"):
    settings = settings_for("MontezumaRevenge", f"size={size}", "replay.warmup=0")
    rig = Rig(settings)
    parcel = [rig.parcel() for _ in range(2)][-1]
    with local_ray():
        from ngu.cluster.ray.hosted import start
        from ngu.cluster.ray.workers.replay import ReplayWorker

        asyncio.run(load(start(ReplayWorker, "replay", None, settings, 0, max_concurrency=10_000), parcel, int(actors)))


if __name__ == "__main__":
    main(*sys.argv[1:])
