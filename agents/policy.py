"""How an agent acts in a batch of environments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..config.errors import NotFinite
from ..config.settings import Settings
from ..envs.masks import pick_allowed
from ..models.heads import draw
from .agent import Agent
from .batch import Rows
from .exploration.mixtures import epsilon_ladder
from .exploration.random_actions import EzGreedy
from .inference import Reply, Request
from .returns import restrict


@dataclass(frozen=True)
class Behaviour:
    """Each episode draws one of these mixtures and one of these epsilons."""

    mixtures: np.ndarray
    epsilons: np.ndarray
    noisy: bool
    extra_epsilon: float = 0.0  # every mixture but 0 adds up to this much, and most often little
    samples: bool = False  # a policy that gives probabilities is played by them, and not greedily
    wanders: bool = False  # random actions are repeated, and come more often in a dull stretch

    @classmethod
    def exploring(cls, settings: Settings) -> "Behaviour":
        epsilons = epsilon_ladder() if settings.noise.on_ladder else np.array([settings.noise.epsilon])
        extra = settings.noise.extra_epsilon * settings.noise.enabled
        return cls(
            np.arange(settings.mixtures.count), epsilons, True, extra, samples=True, wanders=settings.noise.wanders
        )

    @classmethod
    def evaluated(cls, settings: Settings, *, noisy: bool = False) -> "Behaviour":
        mixture = settings.mixtures.count - 1 if settings.evaluator.mixture == "explore" else 0
        return cls(np.array([mixture]), np.array([settings.evaluator.epsilon]), noisy)


class Decision(NamedTuple):
    action: np.ndarray  # [N]
    probability: np.ndarray  # [N], of that action, given the noise that was drawn
    q: np.ndarray  # [N, A], what the mixture is greedy on; minus infinity for an action that a mask forbids


def advance(agent: Agent, features: Tensor, rows: Rows, state: Tensor) -> tuple[Tensor, Tensor]:
    """One step of the trunk, at features [N, F] and `rows` [1, N]: the head's input [N, H], and the next state."""
    hidden, state = agent.q.unroll(agent.inputs.scale(features)[None], agent.td.normalise(rows).context, state)
    return hidden[0], state


class GreedyPolicy:
    """Epsilon-greedy on the Q-values, with new noise for every environment at every step."""

    def __init__(self, agent: Agent, behaviour: Behaviour, envs: int, random: np.random.Generator) -> None:
        self._agent, self._behaviour, self._random = agent, behaviour, random
        self._noise = torch.Generator().manual_seed(int(random.integers(2**63))) if behaviour.noisy else None
        self.state = torch.zeros(envs, *agent.settings.network.state_shape)
        self.mixture = np.zeros(envs, np.int64)
        self.epsilon = np.zeros(envs)
        self.outputs = np.zeros((envs, 0))  # [N, V * A], the network's at the last `act`
        self.mixtures = behaviour.mixtures
        self.shares: Sequence[float] | None = None  # of the episodes for each of those, where a bandit has a say
        alone = {"handover": 0} if len(self.mixtures) == 1 else {}
        noise = agent.settings.noise.model_copy(update=alone)
        self.wandering = EzGreedy(noise, envs, random) if behaviour.wanders else None

    def begin_episodes(self, first: np.ndarray) -> None:
        """Draw a mixture and an epsilon wherever `first` [N] is set."""
        if count := int(first.sum()):
            self.mixture[first] = self._random.choice(self.mixtures, count, p=self.shares)
            self.epsilon[first] = self._random.choice(self._behaviour.epsilons, count)
            if self._behaviour.extra_epsilon:
                extra = self._behaviour.extra_epsilon * self._random.random(count) ** 2 * (self.mixture[first] > 0)
                self.epsilon[first] = np.minimum(self.epsilon[first] + extra, 1)

    def act(self, features: Tensor, rows: np.ndarray) -> Decision:
        """Choose actions at features [N, F], which `rows` [N] describe."""
        hidden, self.state = advance(self._agent, features, Rows.of(rows[None]), self.state)
        outputs, q = self._judge(hidden, torch.from_numpy(self._in_charge(rows)))
        return self._decide(outputs.numpy(), restrict(q, self._agent.inputs.allowed(features)).numpy())

    def request(self, observation: np.ndarray, rows: np.ndarray) -> Request:
        """The half of `act` before a server's pass, at observations [N, spec.size]. It draws the same noise."""
        noise = {} if self._noise is None else draw(self._agent.q.head, len(rows), self._noise)
        return Request(
            observation, rows, self._in_charge(rows), self.state.numpy(), [*map(Tensor.numpy, noise.values())]
        )

    def conclude(self, reply: Reply) -> Decision:
        """The half after it."""
        self.state = torch.tensor(reply.state)
        return self._decide(reply.outputs.copy(), reply.q.copy())

    def prefer(self, features: Tensor, rows: Rows, state: Tensor) -> tuple[Tensor, Tensor]:
        """The part of `act` that an export traces: preferences [N, A] and the next state, for `rows` [1, N]."""
        hidden, state = advance(self._agent, features, rows, state)
        return restrict(self._judge(hidden, rows.mixture[0])[1], self._agent.inputs.allowed(features)), state

    def _in_charge(self, rows: np.ndarray) -> np.ndarray:
        """Take note of `rows` [N]. Returns the mixtures [N] whose preferences count there, or one more for a scout."""
        if self.wandering is None:
            return rows["mixture"].astype(np.int64)
        self.wandering.notice(rows)
        return self.wandering.plans.in_charge(rows["mixture"], self.mixtures[-1], self._agent.settings.mixtures.count)

    def _decide(self, outputs: np.ndarray, q: np.ndarray) -> Decision:
        self.outputs = outputs
        if not np.isfinite(outputs).all():
            raise NotFinite("An actor's Q-values are NaN or infinite. Try a lower learner.learning_rate.")
        return self._choose(q)

    def _judge(self, hidden: Tensor, mixture: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs for the head's input [N, H], and the preferences [N, A] that they amount to."""
        outputs = self._agent.q.head(hidden, self._noise)
        return outputs, self._agent.td.preferences(outputs, mixture)

    def _choose(self, q: np.ndarray) -> Decision:
        envs, actions = q.shape
        greedy, allowed = q.argmax(1), q > -np.inf if self._agent.spec.masked else None
        if self.wandering is not None:
            return Decision(*self.wandering.choose(greedy, self.epsilon, actions, allowed), q)
        explores = self._random.random(envs) < self.epsilon
        drawn = self._random.integers(actions, size=envs) if allowed is None else pick_allowed(allowed, self._random)
        action, count = np.where(explores, drawn, greedy), actions if allowed is None else allowed.sum(1)
        return Decision(action, self.epsilon / count + (1 - self.epsilon) * (action == greedy), q)
