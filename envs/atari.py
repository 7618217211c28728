"""Atari under NGU's protocol.

It gives the frames of ALE's own vector environment, starts in half the time, and keeps each emulator in reach.
"""

import math
from typing import Any

import gymnasium
import numpy as np
from ale_py import Action, ALEInterface, LoggerMode, roms
from gymnasium.vector import SyncVectorEnv

from ..config.settings import AtariProtocol
from ..config.spec import EnvSpec
from .batch import EnvBatch

SIDE = 84
REPEAT = 4


class SingleAtari(gymnasium.Env):
    """One game. Its emulator, `ale`, offers the screen and the RAM."""

    def __init__(self, rom: str, protocol: AtariProtocol) -> None:
        ALEInterface.setLoggerMode(LoggerMode.Error)
        self.ale, self._rom, self._protocol = ALEInterface(), str(roms.get_rom_path(rom)), protocol
        self.ale.setFloat("repeat_action_probability", protocol.repeat_action_probability)
        self.ale.loadROM(self._rom)
        self._actions = self.ale.getLegalActionSet() if protocol.full_action_space else self.ale.getMinimalActionSet()
        self.action_space = gymnasium.spaces.Discrete(len(self._actions))
        self.observation_space = gymnasium.spaces.Box(0, 255, (SIDE, SIDE), np.uint8)
        self._frames = 0
        # Loading takes as long as hundreds of steps. Only sticky actions and earlier play make a seed need it again.
        self._seed_needs_load = protocol.repeat_action_probability > 0
        height, width = self.ale.getScreenDims()
        self._last, self._before = np.zeros((2, height, width), np.uint8)
        self._rows, self._columns = _area_weights(height), _area_weights(width).T.copy()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        if seed is not None and self._seed_needs_load:
            self.ale.setInt("random_seed", seed % 2**31)
            self.ale.loadROM(self._rom)
        self._seed_needs_load = True
        self.ale.reset_game()
        for _ in range(self.np_random.integers(max(self._protocol.noop_max, 1))):
            self.ale.act(Action.NOOP)
            if self.ale.game_over():
                self.ale.reset_game()
        self._frames = 0
        self._last[:] = self._before[:] = self.ale.getScreenGrayscale()
        return self._observe(), self._info()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        ale, chosen = self.ale, self._actions[action]
        total, over, cut = 0.0, False, False
        for screen in (None, None, self._before, self._last):
            total += ale.act(chosen)
            self._frames += 1
            over = ale.game_over()
            cut = not over and self._frames >= self._protocol.max_num_frames_per_episode
            if over or cut:
                break
            if screen is not None:
                ale.getScreenGrayscale(screen)
        return self._observe(), total, over, cut, self._info() if over or cut else {}

    def _info(self) -> dict[str, int]:
        ale = self.ale
        return {
            "lives": ale.lives(),
            "episode_frame_number": ale.getEpisodeFrameNumber(),
            "frame_number": ale.getFrameNumber(),
        }

    def _observe(self) -> np.ndarray:
        # ALE's vector environment pools in place, which shows on an episode's last step.
        pooled = np.maximum(self._last, self._before, out=self._last).astype(np.float32)
        # Many small products: one large one would be mostly zeros, and would wake BLAS's threads.
        shorter = self._rows @ pooled.reshape(-1, self._rows.shape[1], pooled.shape[1])
        small = shorter.reshape(2, -1, len(self._columns)) @ self._columns
        return np.rint(small, out=small).astype(np.uint8).reshape(SIDE, SIDE)


def _area_weights(source: int) -> np.ndarray:
    """[outputs, inputs] for the smallest block that repeats when `source` pixels are averaged down to SIDE."""
    blocks = math.gcd(source, SIDE)
    edges, pixels = np.linspace(0, source // blocks, SIDE // blocks + 1)[:, None], np.arange(source // blocks)
    overlap = np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)
    return (overlap.clip(min=0) * SIDE / source).astype(np.float32)


def make_atari(rom: str, protocol: AtariProtocol, count: int, *, single: bool = True) -> EnvBatch:
    """`single` changes nothing: every game is a `SingleAtari`."""
    envs = SyncVectorEnv([lambda: SingleAtari(rom, protocol)] * count)
    actions = gymnasium.spaces.flatdim(envs.single_action_space)
    return EnvBatch(envs, EnvSpec((SIDE, SIDE, 1), 0, "uint8", int(actions), REPEAT))
