"""An environment that raises is built again, and loses the episode that it was in."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np

from ..config.errors import BadInput, EnvFailure, RunFailure
from .guard import Hung, explain, time_limit
from .old_gym import refuse_old_gym

MAX_IN_A_ROW = 20  # errors of one environment, with no success between them
FIRST_TRIES = 3  # at building a batch's first environment, whose error is most often a wrong argument
GOOD_STEPS = 1000  # so many without an error are a success, as a finished episode is


@dataclass
class Faults:
    """Of a batch of environments."""

    count: int = 0
    first: str = ""  # the first error, with its traceback
    dropped: list[int] = field(default_factory=list)  # the environments that lost an episode in the latest step
    needs_episodes: bool = False  # only a finished episode is a success, since someone waits for one

    @property
    def headline(self) -> str:
        return self.first.partition("\n")[0]


class Rebuilding(gymnasium.Wrapper):
    """A step that fails gives the opening observation of a new environment, and says so in `faults`."""

    def __init__(self, build: Callable[[], gymnasium.Env], faults: Faults, index: int, build_seconds: float) -> None:
        self._build, self._faults, self._index, self._build_seconds = build, faults, index, build_seconds
        self._in_a_row = self._good_steps = 0
        self._seeds = np.random.default_rng(index)
        self._limit = MAX_IN_A_ROW if index else FIRST_TRIES
        super().__init__(self._persist(build))
        self._limit = MAX_IN_A_ROW

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._seeds = np.random.default_rng([seed, 3])
        return self._try(self.env.reset, seed=seed, options=options) or self._persist(self._begin_again)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if result := self._try(self.env.step, action):
            self._good_steps += 1
            if result[2] or result[3] or (self._good_steps == GOOD_STEPS and not self._faults.needs_episodes):
                self._in_a_row = 0
            return result
        self._faults.dropped.append(self._index)
        return self._persist(self._begin_again)[0], 0.0, False, False, {}

    def close(self) -> None:
        with suppress(Exception), time_limit(self._build_seconds):  # it may be broken, and nothing more is wanted of it
            self.env.close()

    def _begin_again(self) -> tuple[Any, dict[str, Any]]:
        """With a new seed, since the old one could lead to the same error."""
        self.close()
        with time_limit(self._build_seconds):
            self.env = self._build()
            return self.env.reset(seed=int(self._seeds.integers(2**31)))

    def _persist(self, call: Callable[[], Any]) -> Any:
        while (result := self._try(call)) is None:
            pass
        return result

    def _try(self, call: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
        """The result, or None after an error that can be borne."""
        try:
            return call(*arguments, **named)
        except (BadInput, RunFailure, Hung):
            raise
        except (Exception, SystemExit) as error:  # a user's environment may raise anything
            refuse_old_gym(error)
            self._faults.count += 1
            self._faults.first = self._faults.first or explain(error)
            self._in_a_row, self._good_steps = self._in_a_row + 1, 0
            if self._in_a_row >= self._limit:
                outcome = "no episode finished" if self._limit == MAX_IN_A_ROW else "no environment built"
                verdict = f"It fails nearly always: {self._limit} times in a row, with {outcome}."
                raise EnvFailure(f"{explain(error)}\n{verdict}") from error
            return None
