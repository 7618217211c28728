"""The actors and the evaluator on Ray: as many as are wanted, on the nodes there are, each replaced when it fails."""

import itertools
import math
import os
import time
from collections import Counter
from collections.abc import Container, Mapping
from typing import Any, NamedTuple

from ...agents.exploration.bandit import Advice
from ...agents.messages import Report
from ...config.errors import EnvFailure
from ...envs.guard import START_FACTOR
from ..judge import MIN_EVALUATION_STEPS as MIN_EVALUATION_STEPS
from ..roles import Launch, Trial
from ..supervision.restarts import CALM_AFTER_DEATH, CALM_AFTER_ERROR, MAX_DEATHS, Lost, RestartLimit
from ..weights.channel import WeightChannel
from .hosted import Hosted, Nodes
from .placement import ACTORS_BEFORE, spread
from .workers.base import SLICE_SECONDS
from .workers.players import ActorWorker, EvaluatorWorker

CALLS_IN_FLIGHT = 2  # so that a role never waits for the driver
REPORTS_PER_SECOND = 128  # each costs the driver a millisecond, so a larger fleet works in longer slices
MAX_SLICE_SECONDS = 4
PLAYING = ("playing", "playing")
SILENCE_MARGIN = 15  # seconds past an environment's own time limit, for a hang that no signal can break
REPLACEMENT_SECONDS = 120  # an actor that starts later than this after one was lost is a new one, and no restart


class Failure(NamedTuple):
    error: Lost | EnvFailure
    node: str | None
    time: float
    had_recovered: bool


class Players:
    def __init__(self, launch: Launch, channel: WeightChannel, replay: Any, *, served: bool = False) -> None:
        """Actors that are `served` leave their forward passes to the server that `connect` names."""
        self._served, self._server = served, None
        self._launch, self._settings, self._channel, self._replay = launch, launch.settings, channel, replay
        self._statistics = launch.bonus_statistics
        self._actors: list[Hosted] = []
        self._retiring: list[Hosted] = []
        self._evaluator: list[Hosted] = []
        self._briefed: tuple[Hosted, Trial] | None = None  # the evaluator, and what it plays
        self._failures: dict[str, Failure] = {}
        self._unconfirmed: dict[str, str] = {}  # by player: the news of its restart, until it answers
        self._limits = {EnvFailure: RestartLimit(self._settings.actor.max_restarts), Lost: RestartLimit(MAX_DEATHS)}

    @property
    def all(self) -> list[Hosted]:
        return [*self._actors, *self._retiring, *self._evaluator]

    @property
    def slice_seconds(self) -> float:
        return min(max(len(self._actors) / REPORTS_PER_SECOND, SLICE_SECONDS), MAX_SLICE_SECONDS)

    def arrange(self, actors: int, nodes: Nodes, most: Mapping[str, int] | None = None) -> None:
        """Start and retire players until `actors` are spread over the nodes, none getting more than its `most`."""
        for player in self.all:
            if player.node not in nodes.cpus:
                self._fail(player, Lost(f"The node of {player.name} has left the cluster."))
        running = Counter(str(actor.node) for actor in self._actors)
        room = spread(actors, nodes.cpus, running, most, int(os.environ.get(ACTORS_BEFORE, 0)))
        for actor in list(self._actors):
            room[str(actor.node)] -= 1
            if room[str(actor.node)] < 0:
                self._actors.remove(actor)
                self._retiring.append(actor)
        taken = {player.name for player in self.all}
        names = (name for index in itertools.count() if (name := f"actor-{index}") not in taken)
        places, envs = list(room.elements()), self._settings.actor.envs
        all_seeds = self._launch.take_seeds(len(places) * envs).reshape(-1, envs) if places else []  # one write for all
        for node, name, seeds in zip(places, names, all_seeds, strict=False):
            self._count_restart(name, node)
            arguments = self._settings, seeds, self._statistics, self._replay, self._channel, self._served
            self._actors.append(Hosted(ActorWorker, name, node, *arguments))
            if self._server:
                self._actors[-1].handle.connect.remote(self._server)
        # The evaluator has nothing to do before the actors have, and would only slow their start.
        if self._settings.evaluator.share and not self._evaluator and any(actor.answered for actor in self._actors):
            self._count_restart("evaluator", nodes.own)
            arguments = self._settings, self._launch.evaluator_seeds(), self._channel
            self._evaluator.append(Hosted(EvaluatorWorker, "evaluator", nodes.own, *arguments))
            self._evaluator[0].work(PLAYING, 0, {})  # which builds it

    def attach(self, replay: Any) -> None:
        """Turn to a new replay. What was collected for the old one does not count."""
        self._replay = replay
        for player in self.all:
            player.forget_calls()
        for actor in self._actors:
            actor.handle.attach.remote(replay)

    def connect(self, server: Any) -> None:
        """Turn to a new inference server. Each actor goes on with the step that it was in."""
        self._server = server
        for actor in self._actors:
            actor.handle.connect.remote(server)

    def supply(self, steps_left: int, bonus_statistics: dict[str, float], advice: Advice | None = None) -> None:
        """Give out work for at most `steps_left` steps. A player's first call takes none, and builds it."""
        self._statistics = bonus_statistics
        unpromised = steps_left - sum(call.steps for player in self.all for call in player.calls.values())
        least = self._settings.actor.envs * self._settings.replay.period
        for actor in self._actors:
            ready = actor.answered is not None
            if len(actor.calls) < (CALLS_IN_FLIGHT if ready else 1) and (unpromised > 0 or not ready):
                fair = math.ceil(steps_left / (CALLS_IN_FLIGHT * len(self._actors)))
                wanted = 1 if actor.answered == actor.first_answered else max(fair, least)  # it is heard from at once
                steps = min(wanted, unpromised) if ready else 0
                actor.work(("collecting", "waiting for the learner"), steps, advice, self.slice_seconds, steps=steps)
                unpromised -= steps

    def evaluate(self, trial: Trial, steps: int) -> list[Hosted]:
        """Give the evaluator work if it is up and idle. Returns it, if there is one."""
        for evaluator in self._evaluator:
            briefed = self._briefed is not None and self._briefed[0] is evaluator and self._briefed[1] is trial
            if evaluator.calls and not briefed:
                evaluator.forget_calls()  # they belong to a trial that was given up
            elif not evaluator.calls:
                evaluator.work(PLAYING, steps, trial.bonus_statistics, trial.advice, None if briefed else trial.weights)
                self._briefed = evaluator, trial
        return list(self._evaluator)

    def collect(self, ready: Container[Any], weights_since: float) -> list[Report]:
        """`weights_since` is when the learner came up, which a new player has to wait for."""
        reports: list[Report] = []
        for player in self.all:
            try:
                reports += player.collect(ready)
                if player.answered and (news := self._unconfirmed.pop(player.name, None)):
                    self._launch.restarted(news)
                self._require_answer(player, weights_since)
            except (Lost, EnvFailure) as error:
                self._fail(player, error)
        for actor in [actor for actor in self._retiring if not actor.calls or actor.answered is None]:
            self._drop(actor)
        return reports

    def _require_answer(self, player: Hosted, weights_since: float) -> None:
        player.require_life(hurried=self._launch.stopping())
        if player.answered is None and weights_since == math.inf:
            player.unanswered.end()
        patience = self._settings.actor.timeout_seconds * (1 if player.answered else START_FACTOR) + SILENCE_MARGIN
        if player.calls and player.unanswered.exceeds(patience):
            raise EnvFailure(
                f"Nothing came from {player.name} for {patience:g} s, so its environment has probably hung. "
                "If it is only slow, raise actor.timeout_seconds."
            )

    def _fail(self, player: Hosted, error: Lost | EnvFailure) -> None:
        if player not in self._retiring:
            calm = CALM_AFTER_DEATH if isinstance(error, Lost) else CALM_AFTER_ERROR
            had_recovered = (player.answered or 0) > player.first_answered + calm
            self._failures[player.name] = Failure(error, player.node, time.monotonic(), had_recovered)
        self._drop(player)

    def _drop(self, player: Hosted) -> None:
        player.kill()
        self._unconfirmed.pop(player.name, None)
        for group in (self._actors, self._retiring, self._evaluator):
            if player in group:
                group.remove(player)

    def _count_restart(self, name: str, node: str) -> None:
        failure = self._failures.pop(name, None)
        if failure and time.monotonic() < failure.time + REPLACEMENT_SECONDS:
            if failure.node == node or isinstance(failure.error, EnvFailure):  # a lost node is nobody's fault
                self._limits[type(failure.error)].spend(name, str(failure.error), had_recovered=failure.had_recovered)
            news = f"Restarting {name}. {failure.error}"
            if isinstance(failure.error, Lost):  # its node may be leaving, which Ray reports later than the death
                self._unconfirmed[name] = news
            else:
                self._launch.restarted(news)
