"""Trains under compose while dealing it faults in a random order. It prints a JSON line for each.

PYTHONPATH=tests/support python tests/deploy/soak.py --minutes 45 --args "Pong --agent noisy-r2d2" --keep runs/soak
"""

import argparse
import json
import random
import time

from compose import FAULTS, SERVICES, Compose, docker

ACTORS = 2


def resident_megabytes(cluster, service):
    tables = [docker("top", container, "-o", "pid,rss") for container in cluster.containers(service)]
    return sum(int(line.split()[1]) for table in tables for line in table.splitlines()[1:]) // 1000


def soak(minutes, arguments, pause, seed, keep):
    chance, faults = random.Random(seed), []
    with Compose("ngu-soak", NGU_ARGS=arguments) as cluster:
        cluster("up", "--detach", "--build", "--scale", f"actor={ACTORS}")
        began = time.monotonic()
        cluster.training(ACTORS)
        while time.monotonic() < began + minutes * 60:
            time.sleep(chance.uniform(0.5, 1.5) * pause)
            faults = faults or chance.sample(FAULTS, len(FAULTS))
            fault, before = faults.pop(), cluster.status()
            row = {"minute": round((time.monotonic() - began) / 60, 1), "fault": fault}
            row |= {key: before[key] for key in ("frames", "actor_score", "replay_ratio", "replay_bytes")}
            row["megabytes"] = {service: resident_megabytes(cluster, service) for service in SERVICES}
            row["recovery_seconds"] = round(cluster.suffer(fault), 1)
            print(json.dumps(row | {"frames_after": cluster.status()["frames"]}), flush=True)
        cluster("stop")
        cluster("cp", "learner:/runs/main", keep)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=45)
    parser.add_argument("--args", required=True, help="for ngu train")
    parser.add_argument("--pause", type=float, default=120, help="mean seconds from a recovery to the next fault")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", required=True, help="where to copy the run folder")
    given = parser.parse_args()
    soak(given.minutes, given.args, given.pause, given.seed, given.keep)
