"""Q-learning's answers to the roles."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...config.method import Unread
from ..algorithm import Algorithm

if TYPE_CHECKING:
    import torch

    from ...models.inputs import Inputs
    from ...models.network import Network
    from ..adder import Adder, Source
    from ..agent import Agent
    from ..loss import Loss
    from ..values import Values


class QLearning(Algorithm):
    preset = "agents.toml"

    def outputs(self, actions: int) -> int:
        return math.prod(self.settings.value_shape) * actions

    def network(self, inputs: Inputs, actions: int) -> Network:
        from .twin import TwinNetwork

        if self.settings.network.trunks > 1:
            return TwinNetwork(inputs, actions, self.settings)
        return super().network(inputs, actions)

    def values(self) -> Values:
        from .td import TemporalDifference

        return TemporalDifference(self.settings)

    def adder(self, source: Source) -> Adder:
        from .adder import RouteAdder, TDAdder

        adder = RouteAdder if self.settings.imitated_sequences else TDAdder
        return adder(source.weights.agent, source.player.envs.count)

    def loss(self, agent: Agent, noise: torch.Generator) -> Loss:
        from .loss import SequenceLoss

        return SequenceLoss(agent, noise)

    def misfits(self) -> dict[str, object]:
        s, network, mixtures = self.settings, self.settings.network, self.settings.mixtures
        return {
            "Without an LSTM the network is not told its mixture. Set mixtures.train_all=true, or mixtures.count=1": (
                not network.recurrent and mixtures.count > 1 and not mixtures.train_all
            ),
            "Two trunks are for an LSTM with split values. Set network.trunks=1": (
                network.trunks > 1 and not (network.recurrent and mixtures.split_values and s.bonus.enabled)
            ),
            "A setback ends the intrinsic return alone. Set mixtures.split_values=true, or bonus.setbacks=false": (
                s.bonus.has_setbacks and not mixtures.split_values
            ),
            "A handover needs every mixture's values. Set mixtures.train_all=true, or noise.handover=0": (
                s.noise.handover and mixtures.count > 1 and not mixtures.train_all
            ),
            "A trust region lies round a target network. Raise learner.target_period above 1": (
                s.learner.trust_region and s.learner.target_period == 1
            ),
        }

    def unread(self) -> Iterator[Unread]:
        s = self.settings
        if s.mixtures.count == 1 and s.bonus.enabled and s.mixtures.beta:
            yield Unread("learner.action_gap", "its one mixture follows the bonus")
