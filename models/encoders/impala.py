"""IMPALA's residual trunk (Espeholt et al., arXiv 1802.01561, figure 3)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from gymnasium import spaces
from torch import Tensor, nn


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        first, second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
        self.layers = nn.Sequential(nn.ReLU(), first, nn.ReLU(), second)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x)


class Impala(nn.Module):
    """Each stage is a convolution, a max-pool that halves the sides, and two residual blocks. A vector passes by."""

    def __init__(self, space: spaces.Space, channels: Sequence[int] = (16, 32, 32)) -> None:
        super().__init__()
        shape = (space["image"] if isinstance(space, spaces.Dict) else space).shape or ()
        if len(shape) != 3:
            raise ValueError("it needs an image, and the observation has none")
        self.layers = nn.Sequential()
        for before, after in pairwise([shape[0], *channels]):
            shrink = nn.Conv2d(before, after, 3, padding=1), nn.MaxPool2d(3, 2, padding=1)
            self.layers.extend([*shrink, Residual(after), Residual(after)])
        self.layers.extend([nn.ReLU(), nn.Flatten()])

    def forward(self, observations: Tensor | dict[str, Tensor]) -> Tensor:
        """Images [n, C, H, W], perhaps with vectors [n, size], to [n, D]."""
        if isinstance(observations, dict):
            return torch.cat([self.layers(observations["image"]), observations["vector"]], dim=1)
        return self.layers(observations)
