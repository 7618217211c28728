"""One evaluation: fixed weights play one episode in each of the evaluator's environments."""

import math
import time

import numpy as np

from ..agents.exploration.bandit import Advice
from ..agents.messages import Episode, PlayReport, Weights
from .evaluator import Evaluator


class Exam:
    """Every episode counts once, however long it is. Taking the first few to end would favour the short ones."""

    def __init__(
        self, evaluator: Evaluator, weights: Weights, bonus_statistics: dict[str, float], advice: Advice | None
    ) -> None:
        evaluator.begin(weights)
        evaluator.heed(advice)
        self._evaluator, self._statistics = evaluator, bonus_statistics
        self._patience = evaluator.settings.evaluator.patience or math.inf
        self._playing = np.ones(evaluator.player.envs.count, bool)
        self._score, self._length, self._unpaid = np.zeros((3, len(self._playing)))
        self._episodes: list[Episode] = []
        self._abandoned: list[int] = []

    def play(self, steps: int, deadline: float = math.inf) -> PlayReport:
        """At most `steps` steps, and none after `deadline`, which is by `time.monotonic`."""
        report = PlayReport()
        while self._playing.any() and report.evaluated_steps < steps and time.monotonic() < deadline:
            report.evaluated_steps += 1
            report.episodes += self._step()
            if not self._playing.any():
                report.verdict, report.abandoned = self._episodes, self._abandoned
        return self._evaluator.player.add_news(report)

    def _step(self) -> list[Episode]:
        episodes, player = self._evaluator.step(self._statistics), self._evaluator.player
        here = player.arrival  # `first` may be set here too, where an environment has failed and begun again
        self._score, self._length = (self._score + here.reward) * ~here.first, (self._length + 1) * ~here.first
        self._unpaid = (self._unpaid + 1) * (~here.first & (here.reward == 0))
        last = np.flatnonzero(here.last).tolist()
        ended = {env: episode for env, episode in zip(last, episodes, strict=True) if self._playing[env]}
        for env in np.flatnonzero(self._playing & ~here.last & (self._unpaid >= self._patience)).tolist():
            score, length, mixture = float(self._score[env]), int(self._length[env]), int(player.policy.mixture[env])
            self._abandoned.append(len(self._episodes) + len(ended))
            ended[env] = Episode(score, length, mixture, "evaluator", {}, cut=True)
        self._playing[list(ended)] = False
        self._evaluator.rest(list(ended))
        self._episodes += ended.values()
        return list(ended.values())
