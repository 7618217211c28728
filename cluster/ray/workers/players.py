"""Actors and the evaluator as Ray actors."""

import os
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from ....agents.exploration.bandit import Advice
from ....agents.inference import Unanswered
from ....agents.messages import PlayReport, Weights
from ....config.settings import Settings
from ...machine import use_threads
from ...weights.channel import WeightChannel, patient_fetch
from .base import FETCH_SHARE, SLICE_SECONDS, Worker, loading
from .inference import ServerLine

if TYPE_CHECKING:
    from ....actors.actor import Actor
    from ....actors.evaluator import Evaluator
    from ....actors.exam import Exam

INSERTS_IN_FLIGHT = 2
PLAYER_NICENESS = 5  # where cores are short the learner comes first: it cannot be split, and actors can


class ActorWorker(Worker):
    role = "actor"

    def __init__(
        self,
        settings: Settings,
        seeds: np.ndarray,
        statistics: dict[str, float],
        replay: Any,
        channel: WeightChannel,
        served: bool = False,
    ) -> None:
        """One that is `served` takes no step until `connect` has given it a server."""
        super().__init__()
        self._line = ServerLine() if served else None
        self._arguments = settings, seeds, patient_fetch(channel, FETCH_SHARE), statistics
        self._in_flight = INSERTS_IN_FLIGHT if settings.has_replay else 1
        self.attach(replay)

    @cached_property
    def _actor(self) -> "Actor":
        with loading():
            from ....actors.actor import Actor

        use_threads(1)
        actor = Actor(*self._arguments, ask=self._line)
        os.nice(PLAYER_NICENESS)
        return actor

    def attach(self, replay: Any) -> None:
        """Send to this replay, or `GradientWorker`, from now on."""
        self._replay, self._held_back = replay, False
        self._inserts: deque[Any] = deque()

    def connect(self, server: Any) -> None:
        assert self._line is not None
        self._line.connect(server)

    def work(self, max_steps: int, advice: Advice | None = None, seconds: float = SLICE_SECONDS) -> PlayReport:
        actor, waited = self._actor, 0.0
        actor.heed(advice)
        deadline = time.monotonic() + seconds
        while (now := time.monotonic()) < deadline and actor.unreported_steps < max_steps:
            # While the learner is behind, nothing is collected ahead: in a large fleet that would add up.
            if len(self._inserts) >= (1 if self._held_back else self._in_flight):
                self._await_insert(deadline - now)
                waited += time.monotonic() - now
            else:
                with suppress(Unanswered):
                    if parcel := actor.step():
                        self._inserts.append(self._replay.insert.remote(parcel))
        return replace(actor.report(), waiting=waited > seconds / 2)

    def _await_insert(self, seconds: float) -> None:
        try:
            answer = ray.get(self._inserts[0], timeout=seconds)
        except GetTimeoutError:
            return
        except RayTaskError:
            raise
        except RayError:  # replay is gone, perhaps for want of memory, and the driver will attach another
            time.sleep(seconds)
        else:
            self._held_back = answer is True
            if isinstance(answer, Weights):
                self._actor.weights.take(answer)
        self._inserts.popleft()


class EvaluatorWorker(Worker):
    role = "evaluator"
    _exam: "Exam | None" = None

    def __init__(self, settings: Settings, seeds: np.ndarray, channel: WeightChannel) -> None:
        super().__init__()
        self._arguments = settings, seeds, patient_fetch(channel, FETCH_SHARE)

    @cached_property
    def _evaluator(self) -> "Evaluator":
        os.nice(PLAYER_NICENESS)
        from ....actors.evaluator import Evaluator

        use_threads(1)
        return Evaluator(*self._arguments)

    def work(
        self, max_steps: int, statistics: dict[str, float], advice: Advice | None = None, weights: Weights | None = None
    ) -> PlayReport:
        """With `weights`, a new evaluation begins."""
        evaluator = self._evaluator
        if weights is not None:
            from ....actors.exam import Exam

            self._exam = Exam(evaluator, weights, statistics, advice)
        return self._exam.play(max_steps, time.monotonic() + SLICE_SECONDS) if self._exam else PlayReport()
