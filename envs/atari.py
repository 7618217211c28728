"""Atari under NGU's protocol: ALE's vector environment for actors, and a single one that matches it."""

from typing import Any

import ale_py
import gymnasium
import numpy as np
from ale_py.env import AtariEnv
from ale_py.vector_env import AtariVectorEnv
from gymnasium.vector import SyncVectorEnv

from ..config.settings import AtariProtocol
from ..config.spec import EnvSpec
from .batch import EnvBatch

SIDE = 84
REPEAT = 4


class _VectorAtari(AtariVectorEnv):
    """Takes a list of seeds, as Gymnasium's own vector environments do."""

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        return super().reset(seed=np.asarray(seed), options=options)


class SingleAtari(gymnasium.Env):
    """One game whose emulator, `ale`, stays in reach for its screen and RAM."""

    def __init__(self, rom: str, protocol: AtariProtocol) -> None:
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self._game = AtariEnv(
            rom,
            obs_type="ram",
            frameskip=1,
            repeat_action_probability=protocol.repeat_action_probability,
            full_action_space=protocol.full_action_space,
        )
        self.ale = self._game.ale
        self.action_space = self._game.action_space
        self.observation_space = gymnasium.spaces.Box(0, 255, (SIDE, SIDE), np.uint8)
        self._protocol = protocol
        self._frames = 0
        height, width = self.ale.getScreenDims()
        self._screens = np.zeros((2, height, width), np.uint8)
        self._rows, self._columns = _AreaResize(height), _AreaResize(width)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._game.reset(seed=seed)
        for _ in range(self.np_random.integers(max(self._protocol.noop_max, 1))):
            self.ale.act(ale_py.Action.NOOP)
            if self.ale.game_over():
                self.ale.reset_game()
        self._frames = 0
        self._screens[:] = self.ale.getScreenGrayscale()
        return self._observe(), {"episode_frame_number": self.ale.getEpisodeFrameNumber()}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        total, over, cut, info = 0.0, False, False, {}
        for left in reversed(range(REPEAT)):
            _, reward, over, _, info = self._game.step(action)
            total += reward
            self._frames += 1
            cut = not over and self._frames >= self._protocol.max_num_frames_per_episode
            if over or cut:
                break
            if left < 2:
                self.ale.getScreenGrayscale(self._screens[left])
        return self._observe(), total, over, cut, dict(info)

    def _observe(self) -> np.ndarray:
        # The vector environment pools in place, which shows on an episode's last step.
        self._screens[0] = self._screens.max(axis=0)
        return np.rint(self._rows(self._columns(self._screens[0].T).T)).astype(np.uint8)


class _AreaResize:
    """Averages `source` rows down to SIDE. A matrix product would wake BLAS's threads, at many times the cost."""

    def __init__(self, source: int) -> None:
        edges = np.linspace(0, source, SIDE + 1)[:, None]
        rows = edges[:-1].astype(int) + np.arange(source // SIDE + 2)  # [SIDE, taps]
        overlap = np.minimum(edges[1:], rows + 1) - np.maximum(edges[:-1], rows)
        self._rows = rows.clip(max=source - 1)
        self._weights = (overlap.clip(min=0) * SIDE / source).astype(np.float32)[..., None]

    def __call__(self, image: np.ndarray) -> np.ndarray:
        return (image[self._rows] * self._weights).sum(1)


def make_atari(rom: str, protocol: AtariProtocol, count: int, *, single: bool) -> EnvBatch:
    if single:
        envs = SyncVectorEnv([lambda: SingleAtari(rom, protocol)] * count)
    else:
        envs = _VectorAtari(
            rom,
            count,
            num_threads=1,
            stack_num=1,
            frameskip=REPEAT,
            reward_clipping=False,
            use_fire_reset=False,
            **protocol.model_dump(),
        )
    actions = gymnasium.spaces.flatdim(envs.single_action_space)
    return EnvBatch(envs, EnvSpec((SIDE, SIDE, 1), 0, "uint8", int(actions), REPEAT))
