"""A trained agent in someone else's loop."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch

from ...config.settings import Settings
from ...envs.batch import TimeStep
from ...envs.faults import Faults, Rebuilding
from ...envs.generators import globals_kept
from ...envs.guard import START_FACTOR
from ...envs.gym import translators
from ...envs.make import make_plain
from ...envs.masks import KEY
from ...envs.values import number
from ...tracking.folder import RunFolder
from ...tracking.kept import pick_weights
from . import scoring


class _Noting(gymnasium.Wrapper):
    """Tells of each observation and its info."""

    def __init__(self, env: gymnasium.Env, note: Callable[[Any, Mapping[str, Any]], None]) -> None:
        super().__init__(env)
        self._note = note

    def reset(self, **named: Any) -> Any:
        self._note(*(result := self.env.reset(**named)))
        return result

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self._note(result[0], result[-1])
        return result


class TrainedAgent:
    """Plays one episode at a time, on the CPU, as `ngu eval` would. `reset` it between episodes."""

    @globals_kept()
    def __init__(
        self,
        run: Path,
        mixture: int | str | None,
        seed: int,
        checkpoint: int | str = "last",
        tell: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.settings: Settings = RunFolder(run).settings()
        self.intrinsic_reward: float = 0.0  # for the last observation
        self.q_values: np.ndarray = np.zeros(0)  # [A], there too; minus infinity for a forbidden action
        saved, threads = pick_weights(run, checkpoint, tell)[0], torch.get_num_threads()
        self.saved, self.mixture = saved, scoring.pick_mixture(mixture, self.settings, saved)
        self._statistics = saved.progress.bonus_statistics
        with closing(scoring.evaluator_of(self.settings, saved.weights(), seed)) as evaluator:
            evaluator.play(self.mixture)
        torch.set_num_threads(threads)
        self._player = evaluator.player
        self._shown: tuple[Any, Mapping[str, Any] | None] = None, None  # last, by an environment from `make_env`
        seconds = self.settings.actor.timeout_seconds * START_FACTOR
        with closing(Rebuilding(lambda: make_plain(self.settings), Faults(), 0, seconds)) as env:
            self._observations, self._actions = translators(
                env.observation_space, env.action_space, stored=evaluator.player.envs.spaces
            )
        self.spec, self.readers = self._player.envs.spec, self._observations.readers
        self.mask = self._observations.mask
        self._masks_by_info = bool((spaces := self._player.envs.spaces) and spaces.info_mask)
        self.reset()

    def make_env(self) -> gymnasium.Env:
        """A new environment like those that it trained in. An Atari game comes with the run's protocol."""
        env = make_plain(self.settings)
        return _Noting(env, lambda *shown: setattr(self, "_shown", shown)) if self._masks_by_info else env

    def reset(self) -> None:
        """Forget the episode. The next observation opens a new one."""
        self._first = True
        self._player.scorer.restore(self._statistics)

    def act(self, observation: Any, reward: float = 0.0, info: Mapping[str, Any] | None = None) -> Any:
        """The action for an observation, given the reward that came with it. All are in the environment's own form.

        `info` is needed where it holds the mask of actions, unless the observation is the latest from `make_env`.
        """
        if info is None and observation is self._shown[0]:
            info = self._shown[1]
        if info is None and self._masks_by_info:  # as programs call it that were written before masks were read
            warnings.warn("Without act(observation, reward, info), a forbidden action may be chosen.", stacklevel=2)
            info = {KEY: np.ones(self.spec.actions, np.int8)}
        first, no = np.array([self._first]), np.zeros(1, bool)
        flat = self._observations.observation(observation, info)
        self._player.arrival = TimeStep(flat[None], np.where(first, 0.0, number(reward, "a reward")), first, no, no, {})
        moment, self._first = self._player.decide(), False
        self.intrinsic_reward, self.q_values = float(moment.rows["intrinsic"][0]), moment.q[0]
        return self.action_of(self.action_index)

    @property
    def action_index(self) -> int:
        """The last action's place in `q_values`."""
        return int(self._player.action[0])

    def action_of(self, index: int) -> Any:
        return self._actions.action(index)
