"""Which scenes have lately been both rare and dangerous."""

import torch
from torch import Tensor, nn

from .counts import typical

HORIZON = 1e6  # counted steps, over which the counts fade by a factor of e
ON_ROUTE = 1e-3  # of the routes' steps, from which a scene lies on them


class Hazards(nn.Module):
    """A scene is negative if unknown."""

    counts: Tensor  # [scenes, 2]: steps and setbacks
    routed: Tensor  # [scenes]: steps of the routes that are imitated

    def __init__(self, scenes: int) -> None:
        super().__init__()
        self.register_buffer("counts", torch.zeros(scenes, 2))
        self.register_buffer("routed", torch.zeros(scenes))

    def forward(self, scene: Tensor) -> Tensor:
        """For scenes [n]: how many times rarer than typical each is, times how many times as often it sets back.

        That is squared for a scene on the routes, since it stands between the agent and its best score.
        """
        steps, setbacks = (self.counts[scene.clamp(min=0)] * (scene >= 0)[:, None]).unbind(1)
        all_steps, all_setbacks = self.counts.sum(0)
        expected = steps * all_setbacks / all_steps.clamp(min=1)
        hazard = typical(self.counts[:, 0]) / (1 + steps) * (1 + setbacks) / (1 + expected)
        on_route = (self.routed[scene.clamp(min=0)] > ON_ROUTE * self.routed.sum()) & (scene >= 0)
        return torch.where(on_route, hazard**2, hazard)

    def follow(self, scene: Tensor, marked: Tensor) -> None:
        """Count those steps in scenes [n] that are `marked` [n] in a route."""
        self.routed.index_add_(0, scene.clamp(min=0), (marked & (scene >= 0)).float())

    def update(self, scene: Tensor, setback: Tensor, weight: Tensor, live: Tensor) -> None:
        """Count steps in scenes [n], each by its `weight` [n]. Forget the scenes that are not `live` [scenes]."""
        fading = live * (-weight.sum() / HORIZON).exp()
        self.counts.mul_(fading[:, None])
        self.routed.mul_(fading)
        weight = weight * (scene >= 0)
        self.counts.index_add_(0, scene.clamp(min=0), torch.column_stack([weight, weight * setback]))
