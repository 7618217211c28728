"""Environment seeds that never repeat.

ALE takes only 31 bits, so hashed seeds would collide in a large fleet. Instead each run owns a stretch of
consecutive seeds and hands them out by slot. Stretches begin at multiples of the golden ratio, which keeps
any 100 neighbouring run seeds more than 10 million slots apart.
"""

import numpy as np

PROBE_SLOT = -1
EVAL_SLOT = -2

_RANGE = 2**31
_GOLDEN_STEP = 1_327_217_885


def env_seeds(run_seed: int, first_slot: int, count: int) -> np.ndarray:
    """[count] seeds. Training counts its slots up from 0, over all its actors and restarts."""
    return (run_seed * _GOLDEN_STEP % _RANGE + first_slot + np.arange(count, dtype=np.int64)) % _RANGE
