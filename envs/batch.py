"""The one interface that actors step."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from ..config.errors import BadInput, NotFinite
from ..config.spaces import Spaces
from ..config.spec import EnvSpec
from .faults import Faults


@dataclass(frozen=True)
class TimeStep:
    """What N environments show after a step. Each array has N rows.

    An episode's final observation has `last` set. The step after it ignores its action, is no transition,
    and gives the next episode's opening observation, with `first` set.
    """

    observation: np.ndarray  # [N, spec.size]
    reward: np.ndarray
    first: np.ndarray
    last: np.ndarray
    terminal: np.ndarray  # last, and not merely cut off
    infos: dict[str, Any]  # numbers, in Gymnasium's vector form
    dropped: tuple[int, ...] = ()  # these failed in mid-episode. Their step is no transition, and `first` is set

    def info(self, env: int) -> dict[str, float]:
        """The finite numbers in one environment's info."""
        return {
            key: float(values[env])
            for key, values in self.infos.items()
            if not key.startswith("_")
            and key != "env_id"
            and (f"_{key}" not in self.infos or self.infos[f"_{key}"][env])
            and np.isfinite(values[env])
        }


class EnvBatch:
    """A Gymnasium vector environment with next-step autoreset and flat observations."""

    def __init__(self, envs: VectorEnv, spec: EnvSpec, faults: Faults | None = None) -> None:
        self.envs = envs
        self.spec = spec
        self.faults = faults or Faults()
        self.spaces: Spaces | None = None  # for a run to store; an Atari game's follow from its settings
        self.notes: list[str] = []  # for the user, on how they are read
        self.count = envs.num_envs
        self._last = np.ones(self.count, bool)
        self.allowed: np.ndarray | None = None  # [N, A], at the latest arrival, if actions are masked

    def reset(self, seeds: np.ndarray) -> TimeStep:
        """Begin an episode everywhere. `seeds` is [N]."""
        observation, infos = self.envs.reset(seed=seeds.tolist())
        self._last = np.ones(self.count, bool)
        no = np.zeros(self.count, bool)
        return self._arrive(observation, np.zeros(self.count), no, no, infos)

    def step(self, actions: np.ndarray) -> TimeStep:
        if actions.min() < 0 or actions.max() >= self.spec.actions:  # ALE would hang
            raise ValueError(f"actions must lie in 0..{self.spec.actions - 1}, not {actions}")
        if self.allowed is not None and not self.allowed[np.arange(self.count), actions].all():
            raise BadInput("The policy chose an action that the mask forbids. Choose where `inputs.allowed` is set.")
        return self._arrive(*self.envs.step(actions))

    def close(self) -> None:
        self.envs.close()

    def _arrive(
        self, observation: np.ndarray, reward: np.ndarray, terminal: np.ndarray, cut: np.ndarray, infos: dict[str, Any]
    ) -> TimeStep:
        for what, values in (("an observation", observation), ("a reward", reward)):
            if values.dtype.kind == "f" and not np.isfinite(values).all():
                raise NotFinite(f"The environment returned {what} that is NaN or infinite.")
        first, self._last = self._last, terminal | cut
        if dropped := tuple(self.faults.dropped):
            first = first | np.isin(np.arange(self.count), dropped)
            self.faults.dropped.clear()
        reward = np.where(first, 0.0, reward)
        self.allowed = observation[:, -self.spec.actions :] > 0 if self.spec.masked else None
        return TimeStep(observation.reshape(self.count, -1), reward, first, self._last, terminal, infos, dropped)
