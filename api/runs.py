"""Training, scoring and acting from Python."""

import math
from collections.abc import Callable, Mapping
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch

from ..cluster import training
from ..config.errors import BadInput
from ..config.settings import Settings
from ..config.text import as_stored, flatten, fold_case
from ..envs.batch import Arrival
from ..envs.generators import globals_kept
from ..envs.gym import translators
from ..envs.make import make_plain
from ..envs.names import resolve_named
from ..envs.values import number
from ..experiments.evaluation import scoring
from ..tracking.folder import RunFolder, default_folder

Place = str | PathLike[str]


def _quiet(_: object) -> None:
    pass


@globals_kept()
def train(
    env: str,
    *,
    agent: str = "ngu",
    size: str = "small",
    seed: int = 0,
    frames: int | str | None = None,
    minutes: float | None = None,
    run_dir: Place | None = None,
    settings: Mapping[str, Any] | None = None,
    env_args: Mapping[str, Any] | None = None,
    serial: bool = False,
    tell: Callable[[str], None] = print,
    protocol: str | None = None,
) -> Path:
    """Train as `ngu train` does, resuming the run if there is one. Returns the run folder.

    `settings` are those of `--set`, as in `{"noise.enabled": False}`. Call it from the main thread: Ctrl-C then saves,
    and raises KeyboardInterrupt.
    """
    if minutes is not None and not 0 < minutes < math.inf:
        raise BadInput(f"minutes cannot be {minutes}: it should be above 0. Leave it out for no limit.")
    named = {"agent": agent, "size": size, "seed": seed, "frames": frames, "protocol": protocol}
    chosen = fold_case(flatten(settings or {}), "settings") | flatten(env_args or {}, "env_args.")
    if twice := [key for key in named if key in chosen]:
        raise BadInput(f"settings cannot hold {twice[0]}. Give it as {twice[0]}=... instead.")
    chosen = as_stored({key: value for key, value in named.items() if value is not None} | chosen)
    wanted = resolve_named(env, chosen, tell)
    folder = default_folder(wanted) if run_dir is None else Path(run_dir)
    if training.train(wanted, list(chosen), training.Invocation(folder, minutes, serial), tell, _quiet) is not None:
        raise KeyboardInterrupt
    return folder


def evaluate(
    run: Place,
    episodes: int = 10,
    *,
    seed: int = 0,
    mixture: int | str | None = None,
    video: Place | None = None,
    protocol: str | None = None,
) -> scoring.Scores:
    """Score the run's latest checkpoint, as `ngu eval` does."""
    if episodes < 1:
        raise BadInput(f"episodes cannot be {episodes}: it should be 1 or more.")
    return scoring.evaluate(
        Path(run), episodes, seed, _quiet, mixture=mixture, video=Path(video) if video else None, protocol=protocol
    )


def load(run: Place, *, mixture: int | str | None = None, seed: int = 0) -> "TrainedAgent":
    """The agent in the run's latest checkpoint. `mixture` is as for `ngu eval`, and `seed` drives its random steps."""
    return TrainedAgent(Path(run), mixture, seed)


class TrainedAgent:
    """Plays one episode at a time, on the CPU, as `ngu eval` would. `reset` it between episodes."""

    @globals_kept()
    def __init__(self, run: Path, mixture: int | str | None, seed: int) -> None:
        self.settings: Settings = RunFolder(run).settings()
        self.intrinsic_reward: float = 0.0  # for the last observation
        saved, threads = scoring.latest_checkpoint(run, _quiet), torch.get_num_threads()
        self._statistics = saved.progress.bonus_statistics
        with closing(scoring.evaluator_of(self.settings, saved.weights(), seed)) as evaluator:
            evaluator.play(scoring.pick_mixture(mixture, self.settings, saved))
        torch.set_num_threads(threads)
        self._player = evaluator.player
        with closing(self.make_env()) as env:
            self._observations, self._actions = translators(
                env.observation_space, env.action_space, stored=evaluator.player.envs.spaces
            )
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
        self.intrinsic_reward, self._first = float(self._player.decide().rows["intrinsic"][0]), False
        return self._actions.action(int(self._player.action[0]))
