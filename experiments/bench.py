"""Times the classes that training uses, on one thread and on real Atari frames, beside plain versions of them."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np
from ale_py.vector_env import AtariVectorEnv

from ..actors.actor import Actor
from ..cluster.machine import use_threads
from ..cluster.weights.channel import WeightStore
from ..config.errors import BadInput
from ..config.resolve import resolve
from ..config.settings import Settings
from ..envs.make import Probe, probe
from ..envs.names import atari_roms, identify, is_atari
from ..learner.learner import Learner
from ..models.encoder import has_bfloat16
from ..replay.sequence import Parcel
from ..replay.service import Replay, Sample

GAME = "MontezumaRevenge"
PLAIN = {"network.precision": "float32", "network.shortcuts": False, "actor.envs": 1}
TURN_SECONDS = 0.3

Job = Callable[[], float]  # does a piece of work, and returns how many steps or calls that was


@dataclass(frozen=True)
class Figures:
    """The keys of `ngu bench --json`. Speeds are in steps a second unless their names say otherwise."""

    size: str
    game: str
    bfloat16: bool
    emulator: float
    actor: float
    actor_plain: float
    learner: float
    learner_plain: float
    weight_refresh_share: float  # of an actor's time, if it finds new weights at every look
    replay_bytes_per_step: float
    replay_inserts: float
    replay_samples: float
    replay_inserts_10x: float  # in a replay of ten times the capacity
    replay_samples_10x: float


def bench(size: str, rounds: int, tell: Callable[[str], None], game: str = GAME) -> Figures:
    """Each job runs once in every round, so that a change in the machine's speed falls on all alike."""
    if not is_atari(game := identify(game).name):
        raise BadInput(f"The benchmark needs an Atari game, and {game} is none. Leave --game out, or name one.")
    chosen = {"size": size, "device": "cpu", "noise.random_steps": 0}  # the warm-up is no measure of training
    tuned, plain = (resolve(game, chosen | more, atari=True) for more in ({}, PLAIN))
    use_threads(1)
    tell(f"Preparing {game} at size {tuned.size}")
    probed, store = probe(tuned), WeightStore()
    learner, plain_learner = _learner(tuned, probed), _learner(plain, probed)
    store.publish(weights := learner.broadcast())
    actor, plain_actor = (Actor(s, np.arange(s.actor.envs), store.fetch, {}) for s in (tuned, plain))
    parcels: list[Parcel] = []
    _play(plain_actor, [])
    while len(parcels) < 3 or (len(parcels) - 1) * tuned.actor.envs < tuned.learner.batch_size:
        _play(actor, parcels)
    del parcels[0]  # it begins with filler

    def refresh() -> int:
        actor.weights.agent.load_weights(weights.blob)
        return tuned.actor.refresh_steps * tuned.actor.envs

    jobs = {
        "emulator": _emulator(tuned),
        "actor": lambda: _play(actor, parcels),
        "actor_plain": lambda: _play(plain_actor, []),
        "learner": _updates(learner, parcels),
        "learner_plain": _updates(plain_learner, parcels),
        "refresh": refresh,
    }
    for factor, suffix in ((1, ""), (10, "_10x")):
        jobs[f"replay_inserts{suffix}"], jobs[f"replay_samples{suffix}"] = _replay(tuned, factor, parcels[0])
    rates: dict[str, list[float]] = defaultdict(list)
    for number in range(rounds + 1):
        tell(f"Round {number} of {rounds}" if number else "Warming up")
        for name, job in jobs.items():
            rates[name].append(_rate(job))
    speeds = {name: median(values[1:]) for name, values in rates.items()}
    refreshing, playing = 1 / speeds.pop("refresh"), 1 / speeds["actor"]
    return Figures(
        size=tuned.size,
        game=game,
        bfloat16=has_bfloat16(learner.device),
        weight_refresh_share=refreshing / (refreshing + playing),
        replay_bytes_per_step=fmean(len(blob) for parcel in parcels for blob in parcel.blobs) / tuned.replay.period,
        **speeds,
    )


def _rate(job: Job) -> float:
    began, done = time.perf_counter(), 0.0
    while (took := time.perf_counter() - began) < TURN_SECONDS:
        done += job()
    return done / took


def _emulator(settings: Settings) -> Job:
    """ALE's own vector environment under the same protocol, with random actions."""
    count, random = settings.actor.envs, np.random.default_rng(0)
    fixed = {"num_threads": 1, "stack_num": 1, "reward_clipping": False, "use_fire_reset": False}
    envs = AtariVectorEnv(atari_roms()[settings.env], count, **fixed, **settings.env_args)
    envs.reset()
    actions = int(envs.single_action_space.n)  # pyright: ignore[reportAttributeAccessIssue]
    return lambda: len(envs.step(random.integers(actions, size=count))[0])


def _play(actor: Actor, parcels: list[Parcel]) -> int:
    while not isinstance(parcel := actor.step(), Parcel):
        pass
    parcels.append(parcel)
    return actor.report().steps


def _learner(settings: Settings, probed: Probe) -> Learner:
    learner = Learner(settings, probed.spec, seed=0)
    learner.begin(None, probed.observations)
    return learner


def _updates(learner: Learner, parcels: list[Parcel]) -> Job:
    """Whole updates: decompression, the losses, the optimisers and the new priorities."""
    settings, random = learner.agent.settings, np.random.default_rng(0)
    count = settings.learner.batch_size

    def update() -> int:
        blobs = [blob for parcel in parcels for blob in parcel.blobs]
        picked = random.choice(len(blobs), count, replace=False)
        learner.update(learner.open(Sample(picked, np.ones(count, np.float32), [blobs[i] for i in picked])))
        return settings.batch_steps

    return update


def _replay(settings: Settings, factor: int, parcel: Parcel) -> tuple[Job, Job]:
    """Inserts into a full replay, and samples with their new priorities."""
    sized = settings.replay.model_copy(update={"capacity": settings.replay.capacity * factor})
    replay = Replay(settings.model_copy(update={"replay": sized}), seed=0)
    sequences, random = sized.capacity // sized.period, np.random.default_rng(0)
    replay.insert(Parcel(list(itertools.islice(itertools.cycle(parcel.blobs), sequences)), random.random(sequences)))

    def insert() -> int:
        replay.insert(parcel)
        return len(parcel.blobs) * sized.period

    def sample() -> int:
        replay.limiter.trained = 0
        drawn = replay.sample()
        assert drawn is not None
        replay.update(drawn.ids, random.random(len(drawn.ids)))
        return settings.batch_steps

    return insert, sample
