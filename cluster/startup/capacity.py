"""What an actor takes in memory, and how many of them fit."""

import tracemalloc
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass

import numpy as np
import psutil

from ...config.errors import BadInput, EnvFailure
from ...config.settings import MAX_ACTORS, Settings
from ...config.spec import EnvSpec
from ...envs.guard import START_FACTOR, guarded
from ...envs.make import Probe, make_envs
from ...envs.names import is_atari
from ...envs.seeds import PROBE_SLOT, env_seeds
from ..limits import free_memory
from ..machine import learning_bytes

ACTOR_BYTES = 250_000_000  # the least that an actor's process takes
RAY_BYTES = 1_500_000_000  # Ray itself, and the processes of the learner, replay and the evaluator
SHARD_BYTES = 100_000_000  # the process of each further shard of replay
GAME_BYTES = 2_000_000
AGENT_BYTES = 100_000_000  # allowed for the networks and episodic memories of so few actors that they are not measured
FEW_ACTORS = 2
WEIGHT_COPIES = 2  # in use, and on the way in
ROW_COPIES = 2  # the window of latest rows, and the sequences made of it


@dataclass(frozen=True)
class Room:
    actor_bytes: int
    actors: int  # that this machine holds beside the rest of the run
    shared: bool = False  # the actors run on a cluster's nodes, whose own memory decides


UNMEASURED = Room(ACTOR_BYTES, MAX_ACTORS)


def require_room(settings: Settings, probe: Probe, *, serial: bool, shared: bool) -> Room:
    """Refuse more actors than this machine holds. A cluster may grow, so there each node gets what it holds."""
    spec, envs = probe.spec, settings.actor.envs
    each = envs * (_env_bytes(settings) + ROW_COPIES * settings.replay.rows * spec.size * np.dtype(spec.dtype).itemsize)
    # Measuring the agent loads torch, which an ordinary start on Ray is spared.
    each += _agent_bytes(settings, spec) if serial or settings.actors > FEW_ACTORS else AGENT_BYTES
    each += 0 if serial else ACTOR_BYTES
    left = free_memory() - learning_bytes(settings, probe) - (0 if serial else RAY_BYTES)
    left -= ACTOR_BYTES * (settings.actor.inference != "local" and not serial)  # the server's process, if any
    if settings.has_replay and settings.replay.shards > 1 and not serial:
        left = _left_beside_shards(left, settings.replay.shards)
    room = Room(each, min(max(left // each, 1), MAX_ACTORS), shared)
    if settings.actors > room.actors and not shared:
        raise too_many(settings.actors, each, room.actors, "Give --actors {} or fewer, or lower actor.envs.")
    return room


def _left_beside_shards(left: int, shards: int) -> int:
    if (needed := (shards - 1) * SHARD_BYTES) > left:
        raise BadInput(
            f"{shards} shards of replay need about {needed / 1e9:,.1f} GB of memory more than one, "
            "which this machine does not have free beside the rest of the run. Lower replay.shards."
        )
    return left - needed


def too_many(actors: int, each: int, most: int, advice: str) -> BadInput:
    """It names a little less than the `most`, since free memory varies from one command to the next."""
    return BadInput(
        f"{actors} actors need about {actors * each / 1e9:,.1f} GB of memory, "
        f"more than this machine has free beside the rest of the run. {advice.format(most - most // 10)}"
    )


def _env_bytes(settings: Settings) -> int:
    """What one more environment adds, with any process that it starts. The first may reuse freed memory."""
    if is_atari(settings.env):
        return GAME_BYTES
    before = after = 0
    # An environment's faults are for the run itself to meet, and to count.
    with suppress(EnvFailure), guarded(settings.actor.timeout_seconds * START_FACTOR), ExitStack() as stack:
        for _ in range(min(settings.actor.envs, 2)):
            before = _resident()
            stack.enter_context(closing(make_envs(settings, 1))).reset(env_seeds(settings.seed, PROBE_SLOT, 1))
            after = _resident()
    return max(after - before, 0)


def _resident() -> int:
    own, total = psutil.Process(), 0
    for process in (own, *own.children(recursive=True)):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def _agent_bytes(settings: Settings, spec: EnvSpec) -> int:
    """Its weights, and the arrays of its episodic memories once they are full."""
    from ...agents.agent import Agent

    agent = Agent(settings, spec)
    agent.bonus.scorer(1)  # what this imports is not an actor's own
    with ExitStack() as stack:
        if not tracemalloc.is_tracing():
            tracemalloc.start()
            stack.callback(tracemalloc.stop)
        before = tracemalloc.get_traced_memory()[0]
        _scorer = agent.bonus.scorer(settings.actor.envs)
        memories = max(tracemalloc.get_traced_memory()[0] - before, 0)
    return memories + WEIGHT_COPIES * sum(tensor.nbytes for tensor in (*agent.parameters(), *agent.buffers()))
