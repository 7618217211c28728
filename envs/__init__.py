"""Atari and Gymnasium environments behind one batched interface. Importing this registers our own three."""

import gymnasium

from ..config import legacy as legacy
from .chain import CHAIN_ID
from .maze import MAZE_ID
from .serpentine import MAX_STEPS, SERPENTINE_ID

gymnasium.register(MAZE_ID, f"{__name__}.maze:DiscoMaze")
gymnasium.register(CHAIN_ID, f"{__name__}.chain:Chain")
gymnasium.register(SERPENTINE_ID, f"{__name__}.serpentine:Serpentine", max_episode_steps=MAX_STEPS)
