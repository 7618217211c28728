"""The actor: plays a batch of environments and makes sequences for replay, or gradients for the learner."""

import numpy as np
import torch

from ..agents.agent import Agent
from ..agents.exploration.bandit import Advice
from ..agents.inference import Ask
from ..agents.messages import Gradients, PlayReport
from ..agents.policy import Behaviour
from ..config.settings import Settings
from ..envs.guard import START_FACTOR, guarded
from ..envs.pool import make_pooled
from ..replay.sequence import Parcel
from .follower import FetchWeights, WeightClient
from .player import Player
from .vitals import Vitals


class Actor:
    def __init__(
        self,
        settings: Settings,
        seeds: np.ndarray,
        fetch: FetchWeights,
        bonus_statistics: dict[str, float],
        *,
        ask: Ask | None = None,
        device: torch.device | None = None,
        processes: int = 1,
    ) -> None:
        """Plays one environment for each of `seeds`, stepping them in so many `processes`.

        With `ask` a server runs its network, and with a `device` it does so itself, there.
        """
        with guarded(settings.actor.timeout_seconds * START_FACTOR):
            envs = make_pooled(settings, seeds, processes)
        self.weights = WeightClient(Agent(settings, envs.spec), fetch, device)
        behaviour = Behaviour.exploring(settings)
        self.player = Player(self.weights.agent, envs, seeds, behaviour, "actor", self.weights.twin, ask)
        self.player.scorer.restore(bonus_statistics)
        self._adder = self.weights.agent.algorithm.adder(self)
        self._fetches = settings.has_replay
        self._settings = settings
        # The driver has no torch to count them with.
        self._report = PlayReport(notes={"size": self.weights.agent.describe_size()})
        self._vitals = Vitals(self.weights.agent.q, envs.spec.actions)

    def heed(self, advice: Advice | None) -> None:
        """Draw the next episodes' mixtures as the bandit says, and lead expeditions by the plan."""
        if guide := self.player.guide:
            guide.plan = advice and advice.plan
        self.player.policy.shares = advice.shares if advice and self._settings.bandit.enabled else None

    @property
    def unreported_steps(self) -> int:
        return self._report.steps

    def step(self) -> Parcel | Gradients | None:
        """Step every environment once. Returns sequences or gradients when there are some.

        The learner answers gradients with weights, which go to `weights.take` before the next step. If `ask` raises
        `Unanswered`, so does this, and the next call goes on with the same step.
        """
        if self._fetches and not self.player.unanswered:
            self.weights.tick()
        if wandering := self.player.policy.wandering:
            wandering.always = self.weights.version < self._settings.random_updates
        self.player.watch = self._vitals.due
        with self._vitals.watching():
            moment = self.player.step()
        if self.player.reply:
            self._vitals.note(self.player.reply.fired)
        self._report.vitals += filter(None, [self._vitals.read(moment)])
        self._report.largest_reward = max(self._report.largest_reward, float(abs(moment.rows["reward"]).max()))
        self._report.steps += int((~moment.rows["last"]).sum())
        if self._report.first_reward_step is None and (self.player.arrival.reward > 0).any():
            self._report.first_reward_step = self._report.steps
        self._report.episodes += moment.finished
        arrived = ~moment.rows["first"]
        for name, part in moment.bonus_parts.items():
            values = part[arrived].astype(np.float64)
            moments = np.array([len(values), values.sum(), values @ values])
            self._report.moments[name] = self._report.moments.get(name, 0) + moments
        return self._adder.add(moment)

    def report(self) -> PlayReport:
        report, self._report = self._report, PlayReport()
        report.bonus_statistics = {name: float(value) for name, value in self.player.scorer.statistics().items()}
        if (guide := self.player.guide) and self._settings.scouts:
            report.moves, report.wants_plan = guide.take_moves(), guide.ready
        served = self.player.reply and self.player.reply.version
        report.weights_version = self.weights.version if served is None else served
        return self.player.add_news(report)

    def close(self) -> None:
        self.player.envs.close()
