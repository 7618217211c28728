"""An encoder of your own: one gated layer over all of an observation's values.

ngu train CartPole-v1 --set network.encoder=gated:build --set network.encoder_args.width=32
"""

import torch
from gymnasium import spaces
from torch import nn


def build(space, width=64):
    """`space` is a Box of [channels, height, width] or of [size], or a Dict of both as `image` and `vector`."""
    return Gated(spaces.flatdim(space), width)


class Gated(nn.Module):
    def __init__(self, size, width):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(size, 2 * width), nn.GLU())

    def forward(self, observations):
        """n observations, in the space's form, to features [n, width]."""
        parts = observations.values() if isinstance(observations, dict) else [observations]
        return self.layers(torch.cat([part.flatten(1) for part in parts], dim=1))
