"""Which scenes have lately been both rare and dangerous."""

import torch
from torch import Tensor, nn

from .counts import typical

HORIZON = 1e6  # counted steps, over which the counts fade by a factor of e


class Hazards(nn.Module):
    """A scene is negative if unknown."""

    counts: Tensor  # [scenes, 2]: steps and setbacks

    def __init__(self, scenes: int) -> None:
        super().__init__()
        self.register_buffer("counts", torch.zeros(scenes, 2))

    def forward(self, scene: Tensor) -> Tensor:
        """For scenes [n]: how many times rarer than typical each is, times how many times as often it sets back."""
        steps, setbacks = (self.counts[scene.clamp(min=0)] * (scene >= 0)[:, None]).unbind(1)
        all_steps, all_setbacks = self.counts.sum(0)
        expected = steps * all_setbacks / all_steps.clamp(min=1)
        return typical(self.counts[:, 0]) / (1 + steps) * (1 + setbacks) / (1 + expected)

    def update(self, scene: Tensor, setback: Tensor, weight: Tensor, live: Tensor) -> None:
        """Count steps in scenes [n], each by its `weight` [n]. Forget the scenes that are not `live` [scenes]."""
        self.counts.mul_(live[:, None] * (-weight.sum() / HORIZON).exp())
        weight = weight * (scene >= 0)
        self.counts.index_add_(0, scene.clamp(min=0), torch.column_stack([weight, weight * setback]))
