"""Any Gymnasium environment with discrete actions."""

import copy
import inspect
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec as Registration
from gymnasium.envs.registration import load_env_creator
from gymnasium.vector import SyncVectorEnv

from ..config.errors import BadInput, suggest
from ..config.spaces import Spaces
from .batch import EnvBatch
from .factories import from_factory, has_time_limit, wrap
from .faults import Faults, Rebuilding
from .generators import seed_globals, seed_own
from .masks import choices_of
from .names import identify
from .observations import FlatObservation
from .old_gym import FOUR_RESULTS, NO_INFO, old_gym, refuse_old_gym, refuse_old_space
from .parts import read_spaces
from .rollover import mend_rewards
from .suites import adapt, known_readings
from .values import number

DEFAULT_STEP_LIMIT = 27_000  # Atari's, for an environment that declares none
MAX_ACTIONS = 4096
FACTORY = "ngu/Factory"


class IndexedAction(gymnasium.ActionWrapper):
    """Numbers a discrete action space from 0; several discrete choices become one."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        space = self._space = env.action_space
        refuse_old_space(space)
        self._choices = choices_of(space)
        if not self._choices:
            kind = "continuous" if isinstance(space, spaces.Box) else "composite"
            raise BadInput(
                f"The environment has {kind} actions ({space}), and these agents need discrete ones. "
                "Choose a discrete version of it, or wrap it in one that has a Discrete action space."
            )
        self.count = math.prod(self._choices)
        if self.count > MAX_ACTIONS:
            raise BadInput(f"The environment has {self.count:,} actions; the limit is {MAX_ACTIONS:,}. Offer fewer.")
        self.action_space = spaces.Discrete(self.count)

    def action(self, action: Any) -> Any:
        if isinstance(self._space, spaces.Discrete):
            return int(action + self._space.start)
        choices = np.reshape(np.unravel_index(action, self._choices), self._space.shape or ())
        return (choices + getattr(self._space, "start", 0)).astype(self._space.dtype)


class Conforming(gymnasium.Wrapper):
    """Holds `reset` and `step` to Gymnasium's interface, and makes a seed reach all of the environment's generators."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            seed_own(self.env, seed)
        result: Any = self.env.reset(seed=seed, options=options)
        if not isinstance(result, tuple | list) or len(result) != 2 or not isinstance(result[1], Mapping | None):
            raise old_gym(NO_INFO)
        return result[0], dict(result[1] or {})

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result: Any = self.env.step(action)
        if len(result) == 4:
            raise old_gym(FOUR_RESULTS)
        observation, reward, terminated, truncated, info = result
        over = terminated is not None and bool(number(terminated, "terminated"))
        cut = truncated is not None and bool(number(truncated, "truncated"))
        return observation, number(reward, "a reward"), over, cut, info if isinstance(info, Mapping) else {}  # type: ignore


class NumericInfo(gymnasium.Wrapper):
    """Keeps an ending step's numbers, as floats. A vector environment needs each key to have one type and shape."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self.env.reset(seed=seed, options=options)[0], {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, dict(_numbers(info)) if terminated or truncated else {}


def _numbers(info: Mapping[Any, Any], *, nested: bool = True) -> Iterator[tuple[str, float]]:
    """Those in a table within it are named `table/key`."""
    for key, value in info.items():
        value = value.item() if getattr(value, "shape", None) == () else value
        if str(key).startswith("_"):  # those name a vector environment's masks
            continue
        if isinstance(value, Real):
            yield str(key), float(value)
        elif nested and isinstance(value, Mapping):
            yield from ((f"{key}/{name}", inner) for name, inner in _numbers(value, nested=False))


def translators(
    observations: spaces.Space,
    actions: spaces.Space,
    readings: Mapping[str, str] | None = None,
    stored: Spaces | None = None,
) -> tuple[FlatObservation, IndexedAction]:
    """The wrappers' `observation` and `action`, for use without an environment."""
    holder = gymnasium.Env()
    holder.observation_space, holder.action_space = observations, actions
    record, _ = read_spaces(observations, actions, readings or {}, stored)
    return FlatObservation(holder, record.parts, info_mask=record.info_mask), IndexedAction(holder)


def registration(name: str) -> Registration:
    """For a factory, one that is in no registry."""
    found = identify(name)
    return Registration(FACTORY, found.factory) if found.factory else gymnasium.spec(found.name.rpartition(":")[2])


def make_one(name: str, arguments: dict[str, Any], wrappers: Sequence[str] = ()) -> gymnasium.Env:
    """With its own observations and actions, and a time limit."""
    spec = registration(name)
    emulator_stops = (spec.kwargs | arguments).get("max_num_frames_per_episode")
    limit = {"max_episode_steps": spec.max_episode_steps or (None if emulator_stops else DEFAULT_STEP_LIMIT)}
    parameters = constructor_defaults(spec)
    for key, value in arguments.items():
        default = spec.kwargs.get(key, parameters.get(key))
        if isinstance(value, str) and isinstance(default, bool):
            raise BadInput(f"--env-arg {key}={value} would count as true whatever it says. Write true or false.")
    own: Any = {key: copy.deepcopy(x) if isinstance(x, list | dict) else x for key, x in arguments.items()}
    try:
        if spec.id == FACTORY and callable(spec.entry_point):
            steps = None if "max_episode_steps" in parameters else own.pop("max_episode_steps", None)
            env = from_factory(name, spec.entry_point, own)
            if steps != -1 and (steps is not None or not has_time_limit(env)):
                env = gymnasium.wrappers.TimeLimit(env, DEFAULT_STEP_LIMIT if steps is None else steps)
        else:
            env = gymnasium.make(spec.id, disable_env_checker=True, **(limit | own))
    except TypeError as error:
        refuse_old_gym(error.__cause__ or error)
        known = [*parameters, *limit]
        nearest = "".join(suggest(key, known) for key in arguments if key not in known)
        raise BadInput(
            f"{name} cannot be made: {error}.{nearest} Its --env-arg keys include {', '.join(known)}."
        ) from error
    mend_rewards(env)
    return wrap(adapt(env), wrappers)


def make_gym(
    name: str,
    arguments: dict[str, Any],
    count: int,
    *,
    readings: Mapping[str, str] | None = None,
    stored: Spaces | None = None,
    seed: int | None = None,
    build_seconds: float = 0,
    wrappers: Sequence[str] = (),
    info_mask: bool = False,
    first: int = 0,
) -> EnvBatch:
    """`seed` is for this process's global generators. An environment is rebuilt within `build_seconds`, if above 0."""
    if seed is not None:
        constructor_defaults(registration(name))  # imports the environment first, and torch if it uses that
        seed_globals(seed)
    faults, notes, specs = Faults(), [], []

    def build() -> gymnasium.Env:
        nonlocal stored
        env = Conforming(make_one(name, arguments, wrappers))
        actions = IndexedAction(env).count
        stored, heard = read_spaces(
            env.observation_space,
            env.action_space,
            readings or {},
            stored,
            masks=True,
            info_mask=info_mask,
            known=known_readings(env),
        )
        flat = FlatObservation(env, stored.parts, info_mask=stored.info_mask)
        if not specs:
            specs.append(flat.describe(actions))
            notes.extend(heard)
        return NumericInfo(IndexedAction(flat))

    envs = SyncVectorEnv([partial(Rebuilding, build, faults, first + index, build_seconds) for index in range(count)])
    batch = EnvBatch(envs, specs[0], faults)
    batch.spaces, batch.notes = stored, notes
    return batch


def mask_unread(envs: EnvBatch) -> bool:
    """Whether the first environment's latest info had a mask, though the batch is not masked."""
    plain = isinstance(envs.envs, SyncVectorEnv) and not envs.spec.masked
    return plain and envs.envs.envs[0].get_wrapper_attr("mask_offered")  # pyright: ignore[reportAttributeAccessIssue]


def fine_values(envs: EnvBatch) -> dict[str, np.ndarray]:
    """The parts of the first environment's latest observation whose type is finer than float32, flat and unrounded."""
    if not isinstance(envs.envs, SyncVectorEnv):
        return {}
    readers = envs.envs.envs[0].get_wrapper_attr("readers")
    return {reader.part.name: reader.exact.ravel() for reader in readers if reader.exact is not None}


def constructor_defaults(spec: Registration) -> dict[str, Any]:
    """The named arguments of an environment's constructor, with their defaults."""
    creator: Any = load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    return {p.name: p.default for p in inspect.signature(creator).parameters.values() if p.kind != p.VAR_KEYWORD}
