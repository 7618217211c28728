"""What actors and the atlas say to each other: spots, the moves between them, and a plan for each."""

from dataclasses import dataclass

import numpy as np

UNMET = 1024  # every scene that the learner has not met. `network.scenes` has no such slot
SHAPE = (UNMET + 1, 256, 256, 256)  # scene, rewards so far, row and column
NOWHERE = int(np.prod(SHAPE))  # where an episode ends. A move with a setback leads to ~spot, which is negative

FREE, GREEDY, SCOUT, FIRST_ACTION = range(-1, 3)  # who acts: nobody in particular, a policy, or this plus an action


def spots_of(places: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """One number [N] for each of places [N, 3], after so many rewards [N]."""
    scene = np.where(places[:, 2] < 0, UNMET, places[:, 2])
    parts = np.column_stack([scene, rewards, places[:, :2]]).astype(np.int64)
    return np.asarray(np.ravel_multi_index(tuple(parts.T), SHAPE, mode="clip"))


def scenes_of(spots: np.ndarray) -> np.ndarray:
    return spots // np.prod(SHAPE[1:])


@dataclass(frozen=True, eq=False)
class Plan:
    """Who acts at each spot from which a goal is in reach."""

    spots: np.ndarray  # [n], sorted, and at least one
    choices: np.ndarray  # [n]

    def __call__(self, spots: np.ndarray) -> np.ndarray:
        """The choices [N], with FREE at a spot that it does not know."""
        index = np.searchsorted(self.spots, spots).clip(max=len(self.spots) - 1)
        return np.where(self.spots[index] == spots, self.choices[index], FREE)
