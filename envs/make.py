"""The environments that settings ask for."""

from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from ..config.errors import BadInput, EnvFailure
from ..config.settings import AtariProtocol, Settings
from ..config.spaces import Spaces
from ..config.spec import EnvSpec
from .atari import REPEAT, SIDE, SingleAtari, make_atari
from .batch import EnvBatch
from .generators import globals_kept
from .guard import HEADING, START_FACTOR, guarded
from .gym import fine_values, make_gym, make_one, mask_unread
from .masks import KEY, pick_allowed
from .names import atari_roms, is_atari
from .parts import require_parts
from .rewards import REFUSED, too_large
from .seeds import PROBE_SLOT, env_seeds

PROBE_STEPS = 256
MAX_PROBE_ERRORS = PROBE_STEPS // 5


def make_envs(
    settings: Settings, count: int, *, single: bool = False, seed: int | None = None, first: int = 0, patience: int = 0
) -> EnvBatch:
    """`count` environments. Each is a plain one whose screen and RAM can be read, whatever `single` says.

    With `seed`, the global generators that they may draw from are seeded first. Where they are a part of a larger
    batch, `first` is their place in it. `patience` is as `actor.patience`.
    """
    if is_atari(settings.env):
        return make_atari(atari_roms()[settings.env], AtariProtocol(**settings.env_args), count, patience=patience)
    build = partial(
        make_gym,
        settings.env,
        settings.env_args,
        readings=settings.readings,
        stored=settings.spaces,
        build_seconds=settings.actor.timeout_seconds * START_FACTOR,
        wrappers=settings.wrappers,
        first=first,
    )
    if not _seeks_mask(settings):
        return build(count, seed=seed)
    seeds = env_seeds(settings.seed, PROBE_SLOT, 1)
    with globals_kept(), closing(build(1, seed=int(seeds[0]))) as one:  # no space declares what the info holds
        one.reset(seeds)
        info_mask = mask_unread(one)
    return build(count, seed=seed, info_mask=info_mask)


def _seeks_mask(settings: Settings) -> bool:
    """A run that has begun goes by its record."""
    return settings.spaces is None and KEY not in map(str.lower, settings.readings)


def make_plain(settings: Settings) -> gymnasium.Env:
    """One environment, with its own observations and actions."""
    if is_atari(settings.env):
        return SingleAtari(atari_roms()[settings.env], AtariProtocol(**settings.env_args))
    return make_one(settings.env, settings.env_args, settings.wrappers)


def protocol(settings: Settings) -> dict[str, Any]:
    """What a reader needs in order to compare this run's scores with others."""
    if not is_atari(settings.env):
        return settings.env_args | ({"wrappers": settings.wrappers} if settings.wrappers else {})
    fixed = {"screen": f"{SIDE}x{SIDE} grey", "action_repeat": REPEAT, "max_pool": True, "frame_stack": 1}
    fixed |= {"life_loss_ends_episode": False, "reward_clipping": False}
    return {"name": settings.protocol} | fixed | settings.env_args


@dataclass(frozen=True)
class Probe:
    spec: EnvSpec
    observations: np.ndarray  # [PROBE_STEPS, spec.size]
    spaces: Spaces | None = None
    notes: tuple[str, ...] = ()  # for the user


def probe(settings: Settings) -> Probe:
    """Play a few random steps, to catch a broken environment early and to learn its observations' scale."""
    try:
        with globals_kept():
            return _trial(settings)
    except EnvFailure as failure:
        cause = str(failure).replace(HEADING, "It came from:")
        raise BadInput(
            f"{settings.env} failed in a short trial of random steps. {cause}\n"
            "Check the environment and its --env-arg values."
        ) from failure


def _trial(settings: Settings) -> Probe:
    seeds, seconds = env_seeds(settings.seed, PROBE_SLOT, 1), settings.actor.timeout_seconds
    with guarded(seconds * START_FACTOR):
        envs = make_envs(settings, 1, seed=int(seeds[0]))
    arrivals, fine = [], defaultdict(list)
    with closing(envs):
        require_parts(
            "In bonus.parts, ", settings.bonus.parts, [name for name, _ in envs.spec.parts] or ["observation"]
        )
        with guarded(seconds * START_FACTOR):
            envs.reset(seeds)
        random = np.random.default_rng(seeds)
        for action in random.integers(envs.spec.actions, size=(PROBE_STEPS, 1)):
            with guarded(seconds):
                arrivals.append(envs.step(action if envs.allowed is None else pick_allowed(envs.allowed, random)))
            if _seeks_mask(settings) and mask_unread(envs):
                raise BadInput(
                    f"{settings.env} has an {KEY} in its info, but had none after the first reset. Give one there too, "
                    f"or ignore it with --set readings.{KEY}=left-out."
                )
            for name, values in fine_values(envs).items():
                fine[name] = [np.min([values, *fine[name]], 0), np.max([values, *fine[name]], 0)]
    if envs.faults.count > MAX_PROBE_ERRORS:
        raise EnvFailure(
            f"{envs.faults.first}\nIt fails nearly always: {envs.faults.count} times in {PROBE_STEPS} steps."
        )
    if settings.spaces is None:  # a run that has begun may go on
        _require_visible(fine)
        if advice := too_large(settings, max(abs(arrival.reward[0]) for arrival in arrivals), REFUSED):
            raise BadInput(advice)
    return Probe(envs.spec, np.concatenate([arrival.observation for arrival in arrivals]), envs.spaces, (*envs.notes,))


def _require_visible(extremes: dict[str, list[np.ndarray]]) -> None:
    """Refuse a value that moved by 1 or more, and stood still as float32."""
    for name, (low, high) in extremes.items():
        if (hidden := (high - low >= 1) & (low.astype(np.float32) == high.astype(np.float32))).any():
            raise BadInput(
                f"A value in {name} went from {low[hidden][0]} to {high[hidden][0]} ({low.dtype}), and the networks' "
                "float32 cannot tell those apart. Subtract its offset in the environment, or leave it out."
            )
