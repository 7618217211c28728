"""Where each choice has led from each spot, and from that the way to the scenes that are rare and dangerous."""

from dataclasses import dataclass, field

import numpy as np

from .spots import FIRST_ACTION, SCOUT, SHAPE, Plan, scenes_of

MAX_TRIES = 50.0  # of one choice at one spot are remembered, so that the atlas follows a policy that changes
MIN_COUNT = 0.25  # a move that has faded below this is forgotten
MAX_MOVES = 2**19
DOUBT = 0.1  # tries of every choice that count as having led nowhere
POLICY_DISCOUNT, ACTION_DISCOUNT = 0.997, 0.97  # a fixed action sees nothing that moves, so a policy is preferred
SETBACK_DISCOUNT = 0.7
SWEEPS = 600  # the most spots on the way to a goal
SAFE_MOVES = 10.0  # added to each scene's for its rate of setbacks
NEW_MOVES = 1000.0  # added for its rarity, so that a glimpse of one is worth no more than a few visits


@dataclass(frozen=True, eq=False)
class Atlas:
    """Never changed, so another thread may save it."""

    moves: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.int64))  # spot, choice and next spot; sorted
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0))  # [n]
    scenes: np.ndarray = field(default_factory=lambda: np.zeros((2, SHAPE[0])))  # the moves and setbacks in each

    def plus(self, new: np.ndarray) -> "Atlas":
        """With the moves `new` [k, 3] as well."""
        where = scenes_of(new[:, 0])
        scenes = self.scenes + [np.bincount(each, minlength=SHAPE[0]) for each in (where, where[new[:, 2] < 0])]
        moves, counts = np.concatenate([self.moves, new]), np.concatenate([self.counts, np.ones(len(new))])
        order = np.lexsort(moves.T[::-1])
        first, same = _runs(moves[order])
        moves, counts = moves[order[first]], np.bincount(same, counts[order])
        tried = _runs(moves[:, :2])[1]
        counts = counts * np.minimum(MAX_TRIES / np.bincount(tried, counts), 1)[tried]
        kept = np.flatnonzero(counts >= MIN_COUNT)
        if len(kept) > MAX_MOVES:
            shares = counts[kept] / scenes[0, scenes_of(moves[kept, 0])]  # so that a new scene is the last to lose any
            kept = np.sort(kept[np.argsort(-shares, kind="stable")[:MAX_MOVES]])
        return Atlas(moves[kept], counts[kept], scenes)

    def worth(self) -> np.ndarray:
        """Of arriving in each scene: its setbacks per move, over its moves. 0 unless it is rarer than typical."""
        moves, setbacks = self.scenes
        typical = np.exp(moves @ np.log(moves.clip(min=1)) / max(moves.sum(), 1))
        return setbacks / (moves + SAFE_MOVES) / (moves + NEW_MOVES) * (moves < typical - 1)

    def plan(self) -> Plan | None:
        """By value iteration. The scout acts wherever staying is worth more than going on. None if nothing is."""
        if not (worths := self.worth()).any():
            return None
        first_move, tried = _runs(self.moves[:, :2])
        starts, choices = self.moves[first_move, :2].T
        first_choice, origin = _runs(starts[:, None])
        spots, ends = starts[first_choice], np.maximum(self.moves[:, 2], ~self.moves[:, 2])
        end = np.searchsorted(spots, ends).clip(max=len(spots) - 1)
        discount = np.where(choices < FIRST_ACTION, POLICY_DISCOUNT, ACTION_DISCOUNT)
        chance = self.counts * (discount / (np.bincount(tried, self.counts) + DOUBT))[tried]
        chance *= np.where(self.moves[:, 2] < 0, SETBACK_DISCOUNT, 1)
        stays = ends == self.moves[:, 0]
        chance = chance * ((spots[end] == ends) & ~stays) / (1 - np.bincount(tried, chance * stays))[tried]
        values = worth = worths[scenes_of(spots)]
        onward = np.zeros(len(choices))
        for _ in range(SWEEPS):
            onward = np.bincount(tried, chance * values[end])
            values = np.maximum(worth, np.maximum.reduceat(onward, first_choice))
        best = choices[np.lexsort([-onward, origin])[first_choice]]
        chosen, known = np.where(values > worth, best, SCOUT).astype(np.int32), values > 0
        return Plan(spots[known], chosen[known]) if known.any() else None


def _runs(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For sorted rows [n, k]: where each run of equal ones begins, and the run [n] of each."""
    begins = np.ones(len(rows), bool)
    begins[1:] = (rows[1:] != rows[:-1]).any(1)
    return np.flatnonzero(begins), begins.cumsum() - 1
