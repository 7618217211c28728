"""The inference server as a Ray actor, and an actor's line to it."""

import asyncio
import os
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from ....agents.inference import Reply, Request, Unanswered
from ....config.device import choose_device, gpu_memory_explained
from ....config.settings import Settings
from ....config.spec import EnvSpec
from ...machine import use_threads
from ...weights.channel import WeightChannel, patient_fetch
from .base import FETCH_SHARE, GPUS, SLICE_SECONDS, Seat, Worker, loading

if TYPE_CHECKING:
    from ....actors.server import InferenceServer

MAX_ENVS = 2048  # in one pass, so that its memory does not grow with the fleet
MAX_REQUESTS = 64  # so that fewer environments in an actor make a smaller pass


class ServerReport(NamedTuple):
    """Of the time since the last."""

    passes: int
    requests: int

    @property
    def waiting(self) -> bool:
        return not self.passes


class InferenceWorker(Worker):
    """One thread makes the passes. Each takes the requests that have come during the one before, and waits for none."""

    role = "inference"

    def __init__(self, settings: Settings, spec: EnvSpec, seat: Seat, channel: WeightChannel) -> None:
        super().__init__()
        self._settings, self._spec, self._seat, self._channel = settings, spec, seat, channel
        self._thread = ThreadPoolExecutor(1, "passes")
        self._queue: deque[tuple[Request, Future[Reply]]] = deque()
        self._passes = self._requests = 0

    @cached_property
    def _server(self) -> "InferenceServer":
        os.environ.pop(GPUS, None)
        os.environ.update({} if self._seat.gpus is None else {GPUS: self._seat.gpus})
        with loading():
            import torch

            from ....actors.server import InferenceServer
            from ....agents.agent import Agent

        use_threads(1)
        settings = self._settings
        with gpu_memory_explained(settings):
            agent = Agent(settings, self._spec, torch.device(choose_device(settings.device).type))
        return InferenceServer(agent, patient_fetch(self._channel, FETCH_SHARE))

    async def infer(self, request: Request) -> Reply:
        reply: Future[Reply] = Future()
        self._queue.append((request, reply))
        self._thread.submit(self._serve)
        return await asyncio.wrap_future(reply)

    def _serve(self) -> None:
        """Each request asks for a turn, which finds nothing to do if an earlier pass has taken it along."""
        most = min(max(MAX_ENVS // self._settings.actor.envs, 1), MAX_REQUESTS)
        if not (taken := [self._queue.popleft() for _ in range(min(len(self._queue), most))]):
            return
        requests, replies = zip(*taken, strict=True)
        self._passes, self._requests = self._passes + 1, self._requests + len(taken)
        try:
            for reply, answer in zip(replies, self._server.answer(requests), strict=True):
                reply.set_result(answer)
        except Exception as error:  # it reaches the driver through the actors
            for reply in replies:
                reply.set_exception(error)

    async def work(self) -> ServerReport:
        """It takes a turn like a request, so a pass that hangs leaves it unanswered."""
        report, _ = await asyncio.gather(
            asyncio.wrap_future(self._thread.submit(self._report)), asyncio.sleep(SLICE_SECONDS)
        )
        return report

    def _report(self) -> ServerReport:
        _ = self._server
        report, self._passes, self._requests = ServerReport(self._passes, self._requests), 0, 0
        return report


class ServerLine:
    """An `Ask` that never waits long, so that its actor goes on answering the driver while the server is away."""

    def __init__(self) -> None:
        self.connect(None)

    def connect(self, server: Any) -> None:
        """A request that is open will be sent again, to this `InferenceWorker`."""
        self._server, self._call = server, None

    def __call__(self, request: Request) -> Reply:
        if self._server is None:
            time.sleep(SLICE_SECONDS / 10)
            raise Unanswered
        if self._call is None:
            self._call = self._server.infer.remote(request)
        try:
            reply: Any = ray.get(self._call, timeout=SLICE_SECONDS)
        except GetTimeoutError:
            raise Unanswered from None
        except RayTaskError as error:
            if not isinstance(error.cause, RayError):
                raise
            reply = None
        except RayError:
            reply = None
        self._call = None
        if reply is None:  # the way is blocked for a moment, or the server is gone and the driver will connect another
            time.sleep(SLICE_SECONDS / 2)
            raise Unanswered
        return reply
