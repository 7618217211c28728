"""The inference server as the driver sees it: started beside the learner, and replaced when it is lost."""

from collections.abc import Callable
from typing import Any, cast

import ray

from ...config.settings import MAX_ACTORS
from ..roles import Launch
from ..supervision.restarts import CALM_AFTER_DEATH, MAX_DEATHS, Lost, RestartLimit
from ..weights.channel import WeightChannel
from .hosted import Hosted, get
from .workers.inference import InferenceWorker, ServerReport


class HostedServer:
    """It holds nothing of any environment, so a new one costs the actors only time."""

    def __init__(self, launch: Launch, channel: WeightChannel) -> None:
        self._launch, self._channel = launch, channel
        self._restarts = RestartLimit(MAX_DEATHS)
        self.hosts: list[Hosted] = []  # the server, if there is one now
        self.batch: float | None = None  # the environments in a pass, lately

    def follow(self, learner: Hosted) -> None:
        """Start again wherever this learner is, once it says so. One whose node has gone never will."""
        for host in self.hosts:
            host.kill()
        self.hosts, self.batch = [], None
        self._learner, self._seating = learner, learner.handle.seat.remote()

    def tend(self, started: Callable[[Any], None]) -> None:
        """It never waits. `started` hears the handle of each new server."""
        launch = self._launch
        if not self.hosts and ray.wait([self._seating], timeout=0)[0]:
            seat = get(self._seating, self._learner.name)
            arguments = launch.settings, launch.probe.spec, seat, self._channel
            self.hosts = [Hosted(InferenceWorker, "inference", seat.node, *arguments, max_concurrency=MAX_ACTORS + 64)]
            started(self.hosts[0].handle)
        for host in self.hosts:
            try:
                self._keep_busy(host)
            except Lost as loss:
                had_recovered = (host.answered or 0) > host.first_answered + CALM_AFTER_DEATH
                self._restarts.spend("the inference server", str(loss), had_recovered=had_recovered)
                launch.restarted(f"Restarting the inference server. {loss}")
                self.follow(self._learner)

    def _keep_busy(self, host: Hosted) -> None:
        launch, references = self._launch, host.references
        ready = ray.wait(references, num_returns=len(references), timeout=0)[0]
        for report in cast(list[ServerReport], host.collect(ready)):
            if report.passes:
                self.batch = launch.settings.actor.envs * report.requests / report.passes
        if not host.calls:
            host.work(("serving", "waiting for actors"))
        host.require_answer(host.unanswered, launch.settings.learner.timeout_seconds, hurried=launch.stopping())
