import json
import time
from pathlib import Path

import numpy as np

from ngu.actors.actor import Actor
from ngu.agents.exploration.spots import spots_of
from ngu.cluster.weights.channel import WeightStore
from ngu.config.resolve import resolve
from ngu.config.text import read_pairs
from ngu.envs.make import probe
from ngu.envs.names import is_atari
from ngu.learner.learner import Learner
from ngu.replay.routes import Route
from ngu.replay.sequence import SequenceCodec
from ngu.replay.service import Sample

SUPPORT = Path(__file__).parent
EXAMPLES = SUPPORT.parents[1] / "examples"
REFERENCE = json.loads((SUPPORT / "values.json").read_text())

TINY = [
    "network.width=16",
    "network.head_width=16",
    "network.precision=float32",
    "bonus.width=16",
    "actor.envs=4",
    "learner.batch_size=4",
    "replay.burn_in=3",
    "replay.length=6",
    "replay.period=6",
    "replay.warmup=48",
    "replay.ratio=0.5",
    "replay.capacity=600",
    "tracking.log_frames=200",
    "evaluator.share=0.1",
    "device=cpu",
]


def sets(*pairs):
    return [word for pair in pairs for word in ("--set", pair)]


def settings_for(env, *pairs):
    return resolve(env, read_pairs(pairs, "--set"), atari=is_atari(env))


def tiny(*pairs, env="toys:Counter-v0"):
    return settings_for(env, *TINY, *pairs)


def route(name, score, steps, sequences=1):
    """For `tiny` settings. Each sequence spells the name and its number."""
    marks = np.random.default_rng(list(name)).random((sequences, 6)) < 0.5
    return Route(score, steps, [b"%s %d" % (name, i) for i in range(sequences)], marks)


def spot(column, scene=0, rewards=0):
    return int(spots_of(np.array([[5, column, scene]]), np.array([rewards]))[0])


class Rig:
    """A learner and one actor that follows it."""

    def __init__(self, settings, first_seed=0):
        self.settings, self.probe, self.store = settings, probe(settings), WeightStore()
        self.learner = Learner(settings, self.probe.spec, seed=0)
        self.learner.begin(None, self.probe.observations)
        self.store.publish(self.learner.weights())
        self.actor = self.new_actor(first_seed)
        self.codec = SequenceCodec(settings, self.probe.spec)

    def new_actor(self, first_seed, statistics=None):
        return Actor(
            self.settings, first_seed + np.arange(self.settings.actor.envs), self.store.fetch, statistics or {}
        )

    def parcel(self):
        while not (parcel := self.actor.step()):
            pass
        return parcel

    def records(self):
        return self.codec.open(self.parcel().blobs)

    def batch(self, parcel=None):
        blobs = (parcel or self.parcel()).blobs
        return self.learner.open(Sample(np.arange(len(blobs)), np.ones(len(blobs), np.float32), blobs))


def rows_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def wait_for(condition, what, seconds=240):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value
