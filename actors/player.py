"""An agent playing a batch of environments: the part that actors and the evaluator share."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..agents.agent import Agent
from ..agents.exploration.guide import Guide
from ..agents.inference import Ask, Reply, Request, Unanswered
from ..agents.messages import Episode, PlayReport
from ..agents.policy import Behaviour
from ..agents.window import ActorOutput
from ..config.device import gpu_memory_explained
from ..config.errors import NotFinite
from ..envs.batch import EnvBatch
from ..envs.guard import START_FACTOR, guarded
from ..envs.rewards import WARNED, too_large
from ..replay.sequence import ROW
from .server import Attendant

MAX_REWARD = float(np.finfo(np.float32).max)


class Scored(NamedTuple):
    """An arrival that has had its bonus, and lacks its actions."""

    features: Tensor  # [N, F]
    rows: np.ndarray  # [N] of ROW
    bonus_parts: dict[str, np.ndarray]  # each [N]
    request: Request | None


class Player:
    def __init__(
        self,
        agent: Agent,
        envs: EnvBatch,
        seeds: np.ndarray,
        behaviour: Behaviour,
        source: str,
        twin: Agent | None = None,
        ask: Ask | None = None,
    ) -> None:
        """The network runs where `ask` leads, or else in the `twin` on a device, which also runs a built-in bonus."""
        self.envs = envs
        self._ask = ask or (twin and Attendant(twin))
        self._scoring = agent if twin is None or agent.settings.bonus.own else twin
        self.watch = False  # whether a request asks which units fired
        self.reply: Reply | None = None  # the latest
        self.timeout = agent.settings.actor.timeout_seconds
        self._agent, self._source = agent, source
        self.reward_factor = agent.settings.learner.reward_factor
        self._errors_told, self._largest_reward = 0, 0.0
        self.restart(seeds, behaviour)

    def restart(self, seeds: np.ndarray, behaviour: Behaviour) -> None:
        """Begin an episode everywhere, with nothing remembered."""
        agent, envs = self._agent, self.envs
        random = np.random.default_rng([agent.settings.seed, *seeds])
        self.policy = agent.algorithm.policy(agent, behaviour, envs.count, random)
        self.scorer = self._scoring.bonus.scorer(envs.count)
        self.unanswered: Scored | None = None
        with guarded(self.timeout * START_FACTOR):
            self.arrival = envs.reset(seeds)
        self.action, self._probability = np.zeros(envs.count, np.int64), np.ones(envs.count)
        self._score, self._length = np.zeros(envs.count), np.zeros(envs.count, np.int64)

    @property
    def guide(self) -> Guide | None:
        return self.policy.wandering.plans.guide if self.policy.wandering else None

    def step(self) -> ActorOutput:
        """Decide, and move on to the next observations. After `Unanswered`, call it again."""
        with gpu_memory_explained(self._agent.settings, "actor.envs"):
            moment = self.decide()
        with guarded(self.timeout):
            self.arrival = self.envs.step(self.action)
        for lost in self.arrival.dropped:  # its episode is cut off here, at the last observation that is real
            moment.rows["last"][lost] = True
        self._largest_reward = max(self._largest_reward, np.abs(self.arrival.reward).max())
        return moment._replace(finished=self._keep_score())

    def add_news(self, report: PlayReport) -> PlayReport:
        """Put in the environments' errors since the last call, and what the user should hear."""
        faults = self.envs.faults
        if new := faults.count - self._errors_told:
            report.env_errors, self._errors_told = report.env_errors + new, faults.count
            report.notes["error"] = f"{faults.headline}\nIt was built again. Further errors are only counted."
        if advice := too_large(self._agent.settings, self._largest_reward, WARNED):
            report.notes["reward"] = f"Warning: {advice}"
        return report

    @torch.inference_mode()
    def decide(self) -> ActorOutput:
        """Score the observations in `arrival`, and choose `action` [N] there."""
        scored, self.unanswered = self.unanswered or self._appraise(), None
        state = self.policy.state.numpy()
        if self._ask and scored.request:
            try:
                self.reply = self._ask(scored.request)
            except Unanswered:
                self.unanswered = scored
                raise
            decision = self.policy.conclude(self.reply)
        else:
            decision = self.policy.act(scored.features, scored.rows)
        self.action, self._probability, q = decision
        self.scorer.acted(self.action)
        return ActorOutput(self.arrival.observation, scored.rows, state, q, scored.bonus_parts, [], self.policy.outputs)

    def _appraise(self) -> Scored:
        here = self.arrival
        features = self._scoring.inputs(torch.as_tensor(here.observation, device=self._scoring.device))
        self.scorer.rewarded(here.reward)
        intrinsic, parts = self.scorer.score(features, here.first)
        self.policy.begin_episodes(here.first)
        if self.policy.wandering and self._agent.settings.scouts and self.scorer.whereabouts:
            self.policy.wandering.plans.locate(self.scorer.whereabouts)
        rows = self.describe(intrinsic)
        request = self._ask and self.policy.request(here.observation, rows)._replace(watch=self.watch)
        return Scored(features, rows, parts, request)

    def describe(self, intrinsic: np.ndarray) -> np.ndarray:
        """The rows [N] of the present arrival, which earned the bonus `intrinsic` [N]."""
        here, rows = self.arrival, np.zeros(self.envs.count, ROW)
        reward = here.reward * self.reward_factor
        if not (np.abs([intrinsic, reward]) <= MAX_REWARD).all():
            raise NotFinite(
                "A reward or a bonus is NaN, or too large for float32. learner.reward_factor scales rewards."
            )
        rows["reward"], rows["intrinsic"], rows["mixture"] = reward, intrinsic, self.policy.mixture
        rows["action"], rows["probability"] = self.action, self._probability
        rows["first"], rows["last"], rows["terminal"] = here.first, here.last, here.terminal
        return rows

    def _keep_score(self) -> list[Episode]:
        there, guide = self.arrival, self.guide
        self._score = np.where(there.first, 0, self._score + there.reward)
        self._length = np.where(there.first, 0, self._length + 1)
        return [
            Episode(
                float(self._score[i]),
                int(self._length[i]),
                int(self.policy.mixture[i]),
                "expedition" if guide and guide.away[i] else self._source,
                there.info(i),
                cut=not there.terminal[i],
            )
            for i in np.flatnonzero(there.last).tolist()
        ]
