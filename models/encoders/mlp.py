"""Fully connected layers over all of an observation's values."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from gymnasium import spaces
from torch import Tensor, nn


class MLP(nn.Module):
    def __init__(self, space: spaces.Space, widths: Sequence[int] = (256, 256)) -> None:
        super().__init__()
        pairs = pairwise([spaces.flatdim(space), *widths])
        self.layers = nn.Sequential(*(layer for pair in pairs for layer in (nn.Linear(*pair), nn.ReLU())))

    def forward(self, observations: Tensor | dict[str, Tensor]) -> Tensor:
        """n observations to [n, the last width]."""
        parts = observations.values() if isinstance(observations, dict) else [observations]
        return self.layers(torch.cat([part.flatten(1) for part in parts], dim=1))
