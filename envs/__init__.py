"""Atari and Gymnasium environments behind one batched interface. Importing this registers our own two."""

import gymnasium

from ..config import legacy as legacy
from .chain import CHAIN_ID
from .maze import MAZE_ID

gymnasium.register(MAZE_ID, f"{__name__}.maze:DiscoMaze")
gymnasium.register(CHAIN_ID, f"{__name__}.chain:Chain")
