"""A trained agent in someone else's loop."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch

from ...config.settings import Settings
from ...envs.batch import Arrival
from ...envs.generators import globals_kept
from ...envs.gym import translators
from ...envs.make import make_plain
from ...envs.values import number
from ...tracking.folder import RunFolder
from ...tracking.kept import pick_weights
from . import scoring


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
        self.q_values: np.ndarray = np.zeros(0)  # [A], there too
        saved, threads = pick_weights(run, checkpoint, tell)[0], torch.get_num_threads()
        self.saved, self.mixture = saved, scoring.pick_mixture(mixture, self.settings, saved)
        self._statistics = saved.progress.bonus_statistics
        with closing(scoring.evaluator_of(self.settings, saved.weights(), seed)) as evaluator:
            evaluator.play(self.mixture)
        torch.set_num_threads(threads)
        self._player = evaluator.player
        with closing(self.make_env()) as env:
            self._observations, self._actions = translators(
                env.observation_space, env.action_space, stored=evaluator.player.envs.spaces
            )
        self.spec, self.readers = self._player.envs.spec, self._observations.readers
        self.reset()

    def make_env(self) -> gymnasium.Env:
        """A new environment like those that it trained in. An Atari game comes with the run's protocol."""
        return make_plain(self.settings)

    def reset(self) -> None:
        """Forget the episode. The next observation opens a new one."""
        self._first = True
        self._player.scorer.restore(self._statistics)

    def act(self, observation: Any, reward: float = 0.0) -> Any:
        """The action for an observation, given the reward that came with it. All are in the environment's own form."""
        first, no = np.array([self._first]), np.zeros(1, bool)
        flat = self._observations.observation(observation)
        self._player.arrival = Arrival(flat[None], np.where(first, 0.0, number(reward, "a reward")), first, no, no, {})
        moment, self._first = self._player.decide(), False
        self.intrinsic_reward, self.q_values = float(moment.rows["intrinsic"][0]), moment.q[0]
        return self.action_of(self.action_index)

    @property
    def action_index(self) -> int:
        """The last action's place in `q_values`."""
        return int(self._player.action[0])

    def action_of(self, index: int) -> Any:
        return self._actions.action(index)
