"""The actor-critic's settings, and its answers to the roles."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from ...config.method import Unread
from ...config.settings.types import Section
from ..algorithm import Algorithm

if TYPE_CHECKING:
    import numpy as np
    import torch

    from ..adder import Adder, Source
    from ..agent import Agent
    from ..loss import Loss
    from ..policy import Behaviour, GreedyPolicy


class ActorCriticSettings(Section):
    """The loss of `a3c` and `noisy-a3c`."""

    entropy_weight: Annotated[float, Field(ge=0)] = 0.01
    """The weight of the policy's entropy, which keeps it exploring."""
    value_weight: Annotated[float, Field(ge=0)] = 0.5
    """The weight of the value's squared error."""


class ActorCritic(Algorithm):
    preset = "agents.toml"
    sections = {"actor_critic": ActorCriticSettings}
    changeable = "actor_critic.entropy_weight", "actor_critic.value_weight"
    has_replay = False

    def outputs(self, actions: int) -> int:
        """A logit for each action, and then the state's value."""
        return actions + 1

    def policy(self, agent: Agent, behaviour: Behaviour, envs: int, random: np.random.Generator) -> GreedyPolicy:
        from .policy import SoftmaxPolicy

        return SoftmaxPolicy(agent, behaviour, envs, random)

    def adder(self, source: Source) -> Adder:
        from .adder import GradientAdder

        return GradientAdder(source.weights, source.player)

    def loss(self, agent: Agent, noise: torch.Generator) -> Loss:
        from .loss import ActorsLoss

        return ActorsLoss(agent, noise)

    def misfits(self) -> dict[str, object]:
        s = self.settings
        return super().misfits() | {
            "Rollouts cannot overlap. Set replay.period to replay.length": s.replay.period != s.replay.length,
            f"The method {s.learner.method} needs learner.returns=peng. Leave that setting out": (
                s.learner.returns != "peng"
            ),
        }

    def unread(self) -> Iterator[Unread]:
        yield from super().unread()
        yield Unread("noise.ladder noise.epsilon noise.max_repeat noise.patience", "it samples its policy")
        yield Unread("learner.clip_errors", "its value loss is a plain square")
