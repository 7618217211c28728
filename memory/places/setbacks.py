"""Tells from the pictures alone when the agent has been sent back, as after a death."""

import numpy as np

IN_CONTROL = 0.5  # of full control
HELPLESS_STEPS = 6
FAR = 4  # kernel widths


class Setbacks:
    """A setback is a stretch without control, and then a leap to elsewhere in the same scene."""

    def __init__(self, envs: int) -> None:
        self._helpless = np.zeros(envs, np.int64)  # steps since each was in control, set back, or in another scene

    def step(self, before: np.ndarray, after: np.ndarray, control: np.ndarray, width: float) -> np.ndarray:
        """Where, [N], the step between places [N, 3] was one. `control` [N] is how far the agent made that step."""
        far = np.linalg.norm((after - before)[:, :2], axis=1) > FAR * width
        stayed = after[:, 2] == before[:, 2]
        setback = far & stayed & (self._helpless >= HELPLESS_STEPS)
        self._helpless = np.where(((control > IN_CONTROL) & ~far) | setback | ~stayed, 0, self._helpless + 1)
        return setback
