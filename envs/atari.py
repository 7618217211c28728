"""Atari under NGU's protocol.

It gives the frames of ALE's own vector environment, starts in half the time, and keeps each emulator in reach.
"""

from functools import cache
from typing import Any

import gymnasium
import numpy as np
from ale_py import Action, ALEInterface, LoggerMode, roms
from gymnasium.vector import VectorEnv

from ..config.settings import AtariProtocol
from ..config.spec import EnvSpec
from . import montezuma, pitfall
from .batch import EnvBatch
from .rollover import true_reward
from .shrink import Shrinker

SIDE = 84
REPEAT = 4
SURVEYS = {game.ROM: game.Survey for game in (montezuma, pitfall)}


def _load(rom: str, sticky: float = 0.0, seed: int = 0, ale: ALEInterface | None = None) -> ALEInterface:
    """This takes as long as hundreds of steps. The seed is that of the sticky actions."""
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ale or ALEInterface()
    ale.setFloat("repeat_action_probability", sticky)
    ale.setInt("random_seed", seed % 2**31)
    ale.loadROM(str(roms.get_rom_path(rom)))
    return ale


@cache
def _actions_and_screen(rom: str, full_action_space: bool) -> tuple[tuple[int, ...], tuple[int, int]]:
    ale = _load(rom)
    actions = ale.getLegalActionSet() if full_action_space else ale.getMinimalActionSet()
    return tuple(action.value for action in actions), ale.getScreenDims()


class SingleAtari(gymnasium.Env):
    """One game. Its emulator, `ale`, offers the screen and the RAM."""

    def __init__(self, rom: str, protocol: AtariProtocol) -> None:
        self._game, self._protocol, self._frames = rom, protocol, 0
        self._actions, screen = _actions_and_screen(rom, protocol.full_action_space)
        self.action_space = gymnasium.spaces.Discrete(len(self._actions))
        self.observation_space = gymnasium.spaces.Box(0, 255, (SIDE, SIDE), np.uint8)
        self.survey = SURVEYS[rom]() if rom in SURVEYS else None
        self.screens = np.zeros((2, *screen), np.uint8)  # the last frame, and the one before
        self._shrink = Shrinker(1, screen, SIDE)
        self._ale: ALEInterface | None = None

    @property
    def ale(self) -> ALEInterface:
        """A seed needs the game loaded anew, so it is not loaded until it is used."""
        if self._ale is None:
            self._ale = _load(self._game, self._protocol.repeat_action_probability, int(self.np_random.integers(2**31)))
        return self._ale

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        self.begin(seed)
        return self._observe(), self.info()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        reward, over, cut = self.advance(action)
        return self._observe(), reward, over, cut, self.info()

    def begin(self, seed: int | None) -> None:
        """`reset`, without making the observation."""
        super().reset(seed=seed)
        if seed is not None:
            self._ale = _load(self._game, self._protocol.repeat_action_probability, seed, self._ale)
        self.ale.reset_game()
        for _ in range(self.np_random.integers(max(self._protocol.noop_max, 1))):
            self.ale.act(Action.NOOP)
            if self.ale.game_over():
                self.ale.reset_game()
        self._frames = 0
        self.survey = self.survey and type(self.survey)()
        self.screens[:] = self.ale.getScreenGrayscale()

    def advance(self, action: int) -> tuple[float, bool, bool]:
        """`step`, without making the observation: the reward, and whether the game is over or cut off."""
        ale, chosen = self.ale, self._actions[action]
        total, over, cut = 0.0, False, False
        for screen in (None, None, *self.screens[::-1]):
            total += true_reward(self._game, ale.act(chosen))
            self._frames += 1
            over = ale.game_over()
            cut = not over and self._frames >= self._protocol.max_num_frames_per_episode
            if over or cut:
                break
            if screen is not None:
                ale.getScreenGrayscale(screen)
        # ALE's vector environment pools in place, which shows on an episode's last step.
        np.maximum(*self.screens, out=self.screens[0])
        if self.survey:
            self.survey.read(ale.getRAM())
        return total, over, cut

    def info(self) -> dict[str, int]:
        ale = self.ale
        return {
            "lives": ale.lives(),
            "episode_frame_number": ale.getEpisodeFrameNumber(),
            "frame_number": ale.getFrameNumber(),
        } | (self.survey.info() if self.survey else {})

    def _observe(self) -> np.ndarray:
        return self._shrink(self.screens[:1])[0]


class AtariGames(VectorEnv):
    """Games side by side, with next-step autoreset. Their screens are shrunk together.

    An episode is cut off after `patience` steps without a reward, unless that is 0.
    """

    def __init__(self, rom: str, protocol: AtariProtocol, count: int, patience: int = 0) -> None:
        self.num_envs, self.envs = count, [SingleAtari(rom, protocol) for _ in range(count)]
        first = self.envs[0]
        self.single_action_space, self.single_observation_space = first.action_space, first.observation_space
        self._screens = np.zeros((count, *first.screens.shape), np.uint8)
        for game, screens in zip(self.envs, self._screens, strict=True):
            game.screens = screens
        self._shrink = Shrinker(count, first.screens.shape[1:], SIDE)
        self._ended = np.zeros(count, bool)
        self._patience, self._unpaid = patience or np.inf, np.zeros(count, np.int64)
        self.resting: set[int] = set()  # games that stand still, at no cost

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        """`seed` is a list, with one for each game."""
        for game, own in zip(self.envs, seed or [None] * self.num_envs, strict=True):
            game.begin(own)
        self._ended[:], self._unpaid[:] = False, 0
        return self._shrink(self._screens[:, 0]), self._infos(~self._ended)

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        began, outcomes = self._ended, []
        for index, (game, action, again) in enumerate(zip(self.envs, actions.tolist(), began.tolist(), strict=True)):
            if again:
                game.begin(None)
            outcomes.append((0.0, False, False) if again or index in self.resting else game.advance(action))
        reward, over, cut = map(np.array, zip(*outcomes, strict=True))
        self._unpaid = np.where(began | (reward != 0), 0, self._unpaid + 1)
        cut |= ~over & (self._unpaid >= self._patience)
        self._ended = over | cut
        return self._shrink(self._screens[:, 0]), reward, over, cut, self._infos(began | self._ended)

    def _infos(self, wanted: np.ndarray) -> dict[str, Any]:
        infos: dict[str, Any] = {}
        for index in np.flatnonzero(wanted).tolist():
            infos = self._add_info(infos, self.envs[index].info(), index)
        return infos


def make_atari(rom: str, protocol: AtariProtocol, count: int, *, single: bool = True, patience: int = 0) -> EnvBatch:
    """`single` changes nothing: every game is a `SingleAtari`."""
    envs = AtariGames(rom, protocol, count, patience)
    actions = gymnasium.spaces.flatdim(envs.single_action_space)
    return EnvBatch(envs, EnvSpec((SIDE, SIDE, 1), 0, "uint8", int(actions), REPEAT))
