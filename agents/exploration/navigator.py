"""The driver's side of expeditions: it adds all the actors' moves to the atlas, and plans afresh now and then."""

import numpy as np

from ...config.settings import Settings
from .atlas import Atlas
from .spots import Plan

PERIOD = 100  # updates, so that a faster machine plans no more often for each batch


class Navigator:
    def __init__(self, settings: Settings | None) -> None:
        self.atlas = Atlas()
        self.plan: Plan | None = None
        self._first_update = settings.scout_updates if settings else 0
        self._moves: list[np.ndarray] = []
        self._period = -1

    def add(self, moves: np.ndarray, updates: int) -> bool:
        """Take moves [n, 3]. Returns whether the plan is new."""
        if len(moves):
            self._moves.append(moves)
        if updates // PERIOD == self._period or not self._moves:
            return False
        self.atlas, self._moves, self._period = self.atlas.plus(np.concatenate(self._moves)), [], updates // PERIOD
        if due := updates >= self._first_update:
            self.plan = self.atlas.plan()
        return due
