"""An agent playing a batch of environments: the part that actors and the evaluator share."""

import numpy as np
import torch

from ..agents.agent import Agent
from ..agents.messages import Episode, PlayReport
from ..agents.policy import Behaviour
from ..agents.window import ActorOutput
from ..config.errors import NotFinite
from ..envs.batch import EnvBatch
from ..envs.guard import START_FACTOR, guarded
from ..envs.rewards import WARNED, too_large
from ..replay.sequence import ROW

MAX_REWARD = float(np.finfo(np.float32).max)


class Player:
    def __init__(self, agent: Agent, envs: EnvBatch, seeds: np.ndarray, behaviour: Behaviour, source: str) -> None:
        self.envs = envs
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
        self.scorer = agent.bonus.scorer(envs.count)
        with guarded(self.timeout * START_FACTOR):
            self.arrival = envs.reset(seeds)
        self.action, self._probability = np.zeros(envs.count, np.int64), np.ones(envs.count)
        self._score, self._length = np.zeros(envs.count), np.zeros(envs.count, np.int64)

    def step(self) -> ActorOutput:
        """Decide, and move on to the next observations."""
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
        here = self.arrival
        features = self._agent.inputs(torch.from_numpy(here.observation))
        self.scorer.rewarded(here.reward)
        intrinsic, parts = self.scorer.score(features, here.first)
        self.policy.begin_episodes(here.first)
        rows = self.describe(intrinsic)
        state = self.policy.state.numpy()
        self.action, self._probability, q = self.policy.act(features, rows)
        self.scorer.acted(self.action)
        return ActorOutput(here.observation, rows, state, q, parts, [], self.policy.outputs)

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
        there = self.arrival
        self._score = np.where(there.first, 0, self._score + there.reward)
        self._length = np.where(there.first, 0, self._length + 1)
        return [
            Episode(
                float(self._score[i]),
                int(self._length[i]),
                int(self.policy.mixture[i]),
                self._source,
                there.info(i),
                cut=not there.terminal[i],
            )
            for i in np.flatnonzero(there.last).tolist()
        ]
