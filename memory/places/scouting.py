"""What the scout is paid for: entering the seldom entered cells of the scenes where the run has spent little time."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .counts import add_counts, cells_of, counts_at, no_counts, typical
from .hazards import Hazards

MAX_PAY = 20.0
MIN_TYPICAL = 1000.0  # entries, so that every cell of a new scene is worth entering
ROUNDING = 1e-3  # a lower rarity is none, or a lone scene would be rare by chance


class Scouting(nn.Module):
    """Places are [n, 3], as for `Visits`. Nothing is counted, and no scene is rare, until it has `begun`."""

    begun: Tensor
    steps: Tensor
    entries: Tensor

    def __init__(self, scenes: int, height: int, width: int) -> None:
        super().__init__()
        self.register_buffer("begun", torch.zeros((), dtype=torch.bool))
        self.register_buffer("steps", torch.zeros(scenes).double())  # in float32, counting stops at 33 million
        self.register_buffer("entries", no_counts(scenes, height, width).double())
        self.hazards = Hazards(scenes)

    def rarity(self, scene: Tensor) -> Tensor:
        """For scenes [...], from 0 for one with the typical number of steps or more, to 1 for one with none."""
        steps = self.steps[scene.clamp(min=0)] * (scene >= 0)
        return F.threshold(1 - steps / typical(self.steps), ROUNDING, 0).float() * self.begun

    def spend(self, scene: Tensor, setback: Tensor, weight: Tensor, live: Tensor) -> None:
        """Count steps in scenes [n], each by its `weight` [n]. Forget the scenes that are not `live` [scenes]."""
        weight = weight * self.begun
        self.hazards.update(scene, setback, weight, live)
        self.entries.mul_(live[:, None, None])
        self.steps.mul_(live).index_add_(0, scene.clamp(min=0), weight.double() * (scene >= 0))

    def pay(self, before: Tensor, after: Tensor, weight: Tensor, reach: Tensor) -> Tensor:
        """Count these steps, each by its `weight` [n], and give their rewards [n].

        A step enters a cell if it comes from another within `reach` [] pixels. Both scenes are rare, and may differ,
        as where a room's colours cycle. It earns the ratio of the entries of the scene's typical cell to this one's.
        """
        cells = cells_of(after)
        entered = (torch.stack(cells_of(before)) != torch.stack(cells))[1:].any(0)
        entered &= (after - before)[:, :2].norm(dim=1) < reach
        entered &= (self.rarity(torch.stack([before[:, 2], after[:, 2]]).long()) > 0).all(0)
        add_counts(self.entries, after, weight * entered)
        usual = typical(self.entries.flatten(1)).clamp(min=MIN_TYPICAL)[cells[0]]
        return (usual / (1 + counts_at(self.entries, after))).clamp(max=MAX_PAY).float() * entered
