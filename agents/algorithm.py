"""All that the roles ask of an algorithm. Each built-in one has a folder here; docs/extending.md adds another.

The driver and replay import an algorithm for the questions in `Method`, and start seconds sooner without torch. So the
built-in ones import it only within the methods that build something.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from ..config.method import Method, Unread

if TYPE_CHECKING:
    import numpy as np
    import torch

    from ..config.settings import Settings
    from ..config.spec import EnvSpec
    from ..models.inputs import Inputs
    from ..models.network import Network
    from .adder import Adder, Source
    from .agent import Agent
    from .loss import Loss
    from .policy import Behaviour, GreedyPolicy
    from .values import Values


class Algorithm(Method):
    """As it stands, it acts greedily on one output for each action, and replays sequences. Only `loss` is missing."""

    def network(self, inputs: Inputs, actions: int) -> Network:
        """What becomes `Agent.q`. Its head gives `outputs(actions)` numbers."""
        from ..models.feedforward import FeedForward
        from ..models.qnetwork import QNetwork

        return (QNetwork if self.settings.network.recurrent else FeedForward)(inputs, actions, self.settings)

    def values(self) -> Values:
        """What becomes `Agent.td`: the scales of rewards and values, and what the outputs mean."""
        from .values import Values

        return Values(self.settings)

    def stores(self, spec: EnvSpec) -> dict[str, torch.nn.Module]:
        """Further parts of the agent, by name. They stay on the CPU, and are broadcast and saved with its weights."""
        return {}

    def policy(self, agent: Agent, behaviour: Behaviour, envs: int, random: np.random.Generator) -> GreedyPolicy:
        """How a player acts in `envs` environments."""
        from .policy import GreedyPolicy

        return GreedyPolicy(agent, behaviour, envs, random)

    @property
    def servable(self) -> bool:
        """The server knows only the pass of `GreedyPolicy`, and an actor that sends gradients needs its own."""
        return self.has_replay and type(self).policy is Algorithm.policy

    def adder(self, source: Source) -> Adder:
        """What an actor makes of its steps, and sends."""
        from .adder import SequenceAdder

        return SequenceAdder(source.weights.agent, source.player.envs.count)

    def loss(self, agent: Agent, noise: torch.Generator) -> Loss:
        """What an update does, and what a checkpoint adds to the weights. NoisyNet's draws come from `noise`."""
        raise NotImplementedError(f"{type(self).__name__} must define loss(agent, noise)")

    def misfits(self) -> dict[str, object]:
        """Unless an algorithm says otherwise, it has none of Q-learning's options."""
        s, name = self.settings, self.settings.learner.method
        return {
            f"The method {name} takes no bonus and one mixture. Leave those settings out, or choose a Q-learner": (
                s.bonus.enabled or s.mixtures.count > 1
            ),
            f"The method {name} has no duelling head. Set network.duelling=false": s.network.duelling,
            "Two trunks are for Q-learning's split values. Set network.trunks=1": s.network.trunks > 1,
            f"The method {name} has no trust region, normalised errors or random runs. Leave those settings out": (
                s.learner.trust_region or s.learner.normalise_errors or s.noise.random_steps
            ),
        }

    def unread(self) -> Iterator[Unread]:
        yield Unread("learner.double_q learner.action_gap learner.target_period", "it is no Q-learner")


def algorithm_of(settings: Settings) -> Algorithm:
    return cast(Algorithm, settings.algorithm)
