"""Tells from the pictures alone when the agent has been sent back, as after a death."""

import numpy as np

IN_CONTROL = 0.5  # of full control
HELPLESS_STEPS = 6
FAR = 4  # kernel widths
STIRRING = 0.3  # of full control
STILL = 0.5  # kernel widths
FROZEN_STEPS = 9


class Setbacks:
    """A setback is a stretch without control, and then a leap to elsewhere in the same scene.

    With `short`, any leap that is longer than a step will do, if the agent was frozen to the spot, and for longer.
    """

    def __init__(self, envs: int, *, short: bool = False) -> None:
        self._short = short
        self._helpless = np.zeros(envs, np.int64)  # steps since each was in control, set back, or leapt to a scene
        self._frozen = np.zeros(envs, np.int64)

    def step(self, before: np.ndarray, after: np.ndarray, control: np.ndarray, width: float) -> np.ndarray:
        """Where, [N], the step between places [N, 3] was one. `control` [N] is how far the agent made that step."""
        moved, stayed = np.linalg.norm((after - before)[:, :2], axis=1) / width, after[:, 2] == before[:, 2]
        far, thawed = moved > FAR, (moved > 1) & (self._frozen >= FROZEN_STEPS) & self._short
        setback = stayed & (thawed | (far & (self._helpless >= HELPLESS_STEPS)))
        self._helpless = np.where(np.where(far, ~stayed, control > IN_CONTROL) | setback, 0, self._helpless + 1)
        self._frozen = np.where((control > STIRRING) | (moved > STILL), 0, self._frozen + 1)
        return setback
