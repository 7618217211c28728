"""A bonus of your own: it pays for observations that a small autoencoder cannot yet reproduce.

ngu train MountainCar-v0 --set bonus.kind=surprise:Surprise --set bonus.args.width=8
"""

import numpy as np
from torch import nn

from ngu.memory.bonus import Bonus, Scorer


class Surprise(Bonus):
    def __init__(self, inputs, actions, settings, width=32):
        super().__init__(inputs, actions, settings)
        size = inputs.image_size + inputs.vector_size
        self.network = nn.Sequential(nn.Linear(size, width), nn.ReLU(), nn.Linear(width, size))

    def error(self, features):
        whitened = self.inputs.whiten(features)
        return (self.network(whitened) - whitened).square().mean(-1)

    def loss(self, transitions):
        loss = self.error(transitions.after) @ transitions.shares
        return loss, {"decoder_loss": loss}

    def scorer(self, envs):
        return SurpriseScorer(self)


class SurpriseScorer(Scorer):
    def __init__(self, bonus):
        self.bonus = bonus

    def score(self, features, first):
        reward = np.where(first, 0, self.bonus.error(features).numpy())
        return reward, {"intrinsic_reward": reward}
