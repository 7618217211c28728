"""Cuts the detours out of a walk."""

from collections import defaultdict
from itertools import pairwise

import numpy as np

CELL = 2  # pixels along the side of one place
TOLERANCE = 8.0  # grey levels by which a pixel may differ and still be the same
SAME_VIEW = 0.03  # the share of pixels that may differ: more than sprites make, and less than two streets of one scene
COMPARED = 64  # of a place's last visits, which bounds the work where the view scrolls past one place
RUN_UP = 2  # steps kept from before the agent leaves a place, since one step may not cross it
DOORSTEP = 3  # steps on each side of a change of scene whose median place counts, since attention may stray there
FLICKER = 8  # steps: a shorter stay in a scene is passed over, as in a doorway or where a room's colours cycle


def screens(places: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """How many pictures of this `size` down and right of its start, [n, 2], a walk through places [n, 3] is.

    It goes on by one when it leaves a scene at one edge and enters another at the opposite edge.
    """
    stays = np.split(np.arange(len(places)), np.flatnonzero(np.diff(places[:, 2])) + 1)
    lasting = [stay for index, stay in enumerate(stays) if len(stay) >= FLICKER or index in (0, len(stays) - 1)]
    moves = np.zeros((len(places), 2))
    for left, entered in pairwise(lasting):
        leap = np.median(places[left[-DOORSTEP:], :2], 0) - np.median(places[entered[:DOORSTEP], :2], 0)
        moves[entered[0]] = leap / size
    return moves.round().cumsum(0)


def direct_steps(places: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """Which steps [n] of a walk are left if it goes on from the last time that it was at each place.

    Args:
        places: [n, 3 or more], the agent's row and column before each step, and whatever tells its room.
        pictures: [n, F], from 0 to 255. Two visits are to one place only if these agree too.
    """
    cells = [tuple(cell) for cell in np.column_stack([places[:, :2] // CELL, places[:, 2:]]).tolist()]
    visits = defaultdict(list)
    for step, cell in enumerate(cells):
        visits[cell].append(step)
    kept, step = np.zeros(len(cells), bool), 0
    while step < len(cells):
        later = np.array([step, *(visit for visit in visits[cells[step]][-COMPARED:] if visit > step)])
        alike = (np.abs(pictures[later] - pictures[step]) > TOLERANCE).mean(1) < SAME_VIEW
        first = last = later[alike][-1]
        while first > max(last - RUN_UP, step) and cells[first - 1] == cells[last]:
            first -= 1
        kept[first : last + 1], step = True, last + 1
    return kept
