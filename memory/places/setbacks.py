"""Tells from the pictures alone when the agent has been sent back, as after a death."""

from typing import TypeVar

import numpy as np
from torch import Tensor

IN_CONTROL = 0.5  # of full control
HELPLESS_STEPS = 6
FAR = 4  # kernel widths
STIRRING = 0.3  # of full control
STILL = 0.5  # kernel widths
FROZEN_STEPS = 9

Array = TypeVar("Array", np.ndarray, Tensor)  # an actor's, or an export's


class Setbacks:
    """A setback is a stretch without control, and then a leap to elsewhere in the same scene.

    With `short`, any leap that is longer than a step will do, if the agent was frozen to the spot, and for longer.
    """

    def __init__(self, envs: int, *, short: bool = False) -> None:
        self._helpless = np.zeros(envs, np.int64)
        self._frozen = np.zeros(envs, np.int64) if short else None

    def step(self, before: np.ndarray, after: np.ndarray, control: np.ndarray, width: float) -> np.ndarray:
        """Where, [N], the step between places [N, 3] was one. `control` [N] is how far the agent made that step."""
        moved, stayed = np.linalg.norm((after - before)[:, :2], axis=1) / width, after[:, 2] == before[:, 2]
        setback, self._helpless, self._frozen = judge(moved, stayed, control, self._helpless, self._frozen)
        return setback


def judge(
    moved: Array, stayed: Array, control: Array, helpless: Array, frozen: Array | None
) -> tuple[Array, Array, Array | None]:
    """Whether a step was a setback, and the two counts after it. All have one shape.

    Args:
        moved: how far, in kernel widths.
        stayed: in the same scene.
        control: from 0 to 1.
        helpless: the steps since the agent was in control, was set back, or leapt to another scene.
        frozen: the steps since it stirred. None if short leaps do not count.
    """
    far = moved > FAR
    setback = stayed & far & (helpless >= HELPLESS_STEPS)
    if frozen is not None:
        setback = setback | (stayed & (moved > 1) & (frozen >= FROZEN_STEPS))
        frozen = (frozen + 1) * ~((control > STIRRING) | (moved > STILL))
    return setback, (helpless + 1) * ~(((control > IN_CONTROL) & ~far) | (far & ~stayed) | setback), frozen
