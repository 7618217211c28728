"""Turns an actor's short rollouts into gradients."""

import numpy as np
import torch

from ..adder import HeldWeights, Playing
from ..batch import Batch, Rows
from ..messages import Gradients
from ..window import ActorOutput, Window
from .loss import pack_gradients
from .policy import SoftmaxPolicy


class GradientAdder:
    """A rollout is `replay.length` steps of each environment, under one set of weights and one draw of noise."""

    def __init__(self, weights: HeldWeights, player: Playing) -> None:
        assert isinstance(player.policy, SoftmaxPolicy)
        self._weights, self._player, self._policy = weights, player, player.policy
        # The row to bootstrap from stays out, because its action belongs to the next rollout.
        self._window = Window(weights.agent, player.envs.count, weights.agent.settings.replay.rows - 1)

    def add(self, moment: ActorOutput) -> Gradients | None:
        if not self._window.add(moment):
            return None
        window, player, envs = self._window, self._player, self._player.envs.count
        observation = np.concatenate([window.observation.swapaxes(0, 1), player.arrival.observation[None]])
        rows = Rows.of(np.concatenate([window.rows.T, player.describe(np.zeros(envs))[None]]))
        rollout = Batch(torch.from_numpy(observation), rows, torch.from_numpy(window.state[:, 0]), torch.ones(envs))
        return Gradients(self._weights.version, pack_gradients(self._weights.agent, rollout, self._policy.noise))
