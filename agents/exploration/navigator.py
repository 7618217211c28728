"""The driver's side of expeditions: it adds all the actors' moves to the atlas, and plans afresh now and then."""

import numpy as np

from .atlas import Atlas
from .spots import Plan

FEWEST_MOVES = 2048  # between two plans
SHARE = 1 / 32  # or this share of the atlas's, so that planning costs the same for each step however large it grows


class Navigator:
    def __init__(self, atlas: Atlas) -> None:
        self.atlas = atlas
        self.plan: Plan | None = None
        self._moves: list[np.ndarray] = []
        self._waiting = 0

    def add(self, moves: np.ndarray, *, plans: bool) -> bool:
        """Take moves [n, 3]. Returns whether the plan is new."""
        self._moves.append(moves)
        self._waiting += len(moves)
        if self._waiting < max(FEWEST_MOVES, SHARE * len(self.atlas.moves)):
            return False
        self.atlas, self._moves, self._waiting = self.atlas.plus(np.concatenate(self._moves)), [], 0
        if plans:
            self.plan = self.atlas.plan()
        return plans
