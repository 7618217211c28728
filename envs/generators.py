"""The generators that an environment may draw from, apart from the one that `reset(seed=...)` seeds."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import gymnasium
import numpy as np


def seed_globals(seed: int) -> None:
    """Python's, NumPy's and torch's on the CPU, each with a stream of its own. Torch is not imported for this."""
    for_python, for_numpy, for_torch = np.random.SeedSequence([seed, 1]).generate_state(3).tolist()
    random.seed(for_python)
    np.random.seed(for_numpy)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(for_torch)


def seed_own(env: gymnasium.Env, seed: int) -> None:
    """Its spaces' generators, and `np_random`, which a `reset` that forgets to call `super` leaves unseeded."""
    inner = env.unwrapped
    if isinstance(inner.np_random, np.random.Generator):  # one of another kind has other methods, and has to stay
        gymnasium.Env.reset(inner, seed=seed)
    found = [getattr(owner, name, None) for owner in (env, inner) for name in ("action_space", "observation_space")]
    for space, own in zip(found, np.random.SeedSequence([seed, 2]).generate_state(4).tolist(), strict=True):
        if isinstance(space, gymnasium.Space):
            space.seed(own)


@contextmanager
def globals_kept() -> Iterator[None]:
    """Leave the global generators as they were found."""
    torch = sys.modules.get("torch")
    python_state, numpy_state, torch_state = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        if torch:
            torch.set_rng_state(torch_state)
