"""An actor's running episodes, from which it makes routes."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import torch

from ...memory.ngu.bonus import finite
from ...memory.places.bonus import PlacesBonus
from ...replay.frontier import UNKNOWN, Frontier
from ...replay.routes import Archive, Route
from ...replay.sequence import SequenceCodec
from ..agent import Agent
from .loops import direct_steps, screens

MAX_STEPS = 8192  # of an episode are followed, which bounds what an actor holds and what a route weighs
LULL = 32  # steps after a reward before a route is sent, so that a stream of rewards does not send one each


@dataclass
class Trail:
    """One episode. Steps count from the first trained row of `blobs[0]`, and `replay.period` of them to a blob."""

    blobs: list[bytes] = field(default_factory=list)
    paid: list[int] = field(default_factory=lambda: [0])  # the episode's first step, and that after each reward
    score: float = 0.0
    peak: float = 0.0
    legs: int = 0  # the rewards that it took to reach the peak
    unsent: bool = False
    direct: list[np.ndarray] = field(default_factory=list)  # for each leg so far, which of its steps to imitate
    scenes: set[int] = field(default_factory=set)  # in which one of its sequences has ended

    def pay(self, step: int, reward: float) -> None:
        self.score += reward
        if reward > 0:
            self.paid.append(step)
            if self.score > self.peak:
                self.peak, self.legs, self.unsent = self.score, len(self.paid) - 1, True


class Trails:
    """A leg leads from one positive reward to the next, and has its loops cut out by itself."""

    def __init__(self, agent: Agent, envs: int) -> None:
        assert isinstance(agent.bonus, PlacesBonus)
        self._agent, self._bonus, self._settings = agent, agent.bonus, agent.settings.replay
        self._codec = SequenceCodec(agent.settings, agent.spec)
        self._trails = [Trail() for _ in range(envs)]
        self._sent = Archive(agent.settings.imitation.routes)  # what this one would not keep, replay would not either
        self._onward = Frontier(agent.settings.imitation.routes, agent.settings.imitation.turn)

    def follow(self, blobs: list[bytes], records: np.ndarray) -> list[Route]:
        """Take each environment's next sequence, packed and as its record [N]. Returns the routes that are new."""
        period, routes = self._settings.period, []
        arrivals = records["rows"][:, self._settings.burn_in + 1 :][:, :period]
        scenes = self._scenes(records["observation"][:, self._settings.burn_in + period])
        for env, (blob, arrived) in enumerate(zip(blobs, arrivals, strict=True)):
            trail = self._trails[env]
            offset = len(trail.blobs) * period
            if followed := offset < MAX_STEPS:
                trail.blobs.append(blob)
            for t in np.flatnonzero(arrived["first"] | (arrived["reward"] != 0)).tolist():
                if arrived["first"][t]:
                    routes += self._send(trail)
                    trail = self._trails[env] = Trail([blob], [t + 1])
                    offset, followed = 0, True
                elif followed:
                    trail.pay(offset + t + 1, float(arrived["reward"][t]))
            if not followed or offset + period - trail.paid[-1] >= LULL:
                routes += self._send(trail)
            if followed and scenes and scenes[env] not in trail.scenes:
                trail.scenes.add(scenes[env])
                if len(trail.scenes) > 1:
                    routes += self._send(trail) + self._send_onward(trail, offset + period, scenes[env])
        return routes

    def _send(self, trail: Trail) -> list[Route]:
        unsent, trail.unsent = trail.unsent, False
        end = trail.paid[trail.legs]
        if not unsent or not self._sent.admits(trail.peak, end - trail.paid[0]):
            return []
        route = self._route(trail, end)
        stub = _stub(route)
        self._sent.add([stub])
        self._onward.add([stub])
        return [route]

    def _send_onward(self, trail: Trail, end: int, goal: int) -> list[Route]:
        """The episode is first seen in the scene `goal` at the step `end`."""
        past_peak = 0 < trail.legs == len(trail.paid) - 1 and end > trail.paid[-1]
        if not past_peak or not self._onward.admits(trail.peak, end - trail.paid[0], goal):
            return []
        route = self._route(trail, end, goal)
        if goal != UNKNOWN:
            self._onward.add([_stub(route)])
        return [route]

    def _route(self, trail: Trail, end: int, goal: int | None = None) -> Route:
        for leg in pairwise(trail.paid[len(trail.direct) : trail.legs + 1]):
            trail.direct.append(self._direct(trail.blobs, *leg))
        onward = [] if goal is None else [self._direct(trail.blobs, trail.paid[-1], end)]
        start, period = trail.paid[0], self._settings.period
        marks = np.pad(np.concatenate(trail.direct + onward), (start, -end % period)).reshape(-1, period)
        marked = np.flatnonzero(marks.any(1))
        marks = np.pad(marks[marked], ((0, 0), (0, self._settings.length - period)))
        return Route(trail.peak, end - start, [trail.blobs[i] for i in marked], marks, goal)

    def _scenes(self, frames: np.ndarray) -> list[int]:
        """Those of frames [N, spec.size]. None at all if routes do not go on."""
        if not self._agent.settings.imitation.turn:
            return []
        return self._see(frames)[1][:, 2].astype(np.int64).clip(min=UNKNOWN).tolist()

    def _direct(self, blobs: list[bytes], start: int, end: int) -> np.ndarray:
        """Which of these steps [end - start] are no detour."""
        s = self._settings
        covering = blobs[start // s.period : -(-end // s.period)]
        seen = [self._see(self._codec.open([blob])["observation"][0, s.burn_in :][: s.period]) for blob in covering]
        pictures, places = (np.concatenate(each)[start % s.period :][: end - start] for each in zip(*seen, strict=True))
        return direct_steps(np.column_stack([places, screens(places, self._bonus.size)]), pictures)

    @torch.inference_mode()
    def _see(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features [n, F] and the places [n, 3] of frames [n, spec.size]."""
        pictures = self._agent.inputs(torch.as_tensor(frames, device=self._agent.device))
        return pictures.cpu().numpy(), finite(self._bonus.see(pictures).place)


def _stub(route: Route) -> Route:
    """As much of it as ranks it and tells its episode."""
    return replace(route, blobs=route.blobs[:1], marks=route.marks[:1])
