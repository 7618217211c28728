"""How often the learner has met each place: lifelong novelty by counting."""

import torch
from torch import Tensor, nn

CELL = 2  # pixels along the side of one place
TYPICAL_RATE = 0.01


class Visits(nn.Module):
    """Places are [n, 3]: a row and a column in pixels, and a scene, which is negative if unknown."""

    counts: Tensor
    log_typical: Tensor

    def __init__(self, scenes: int, height: int, width: int) -> None:
        super().__init__()
        self.register_buffer("counts", torch.zeros(scenes, -(-height // CELL), -(-width // CELL)))
        self.register_buffer("log_typical", torch.zeros(()))  # the mean log count of the places lately met

    def forward(self, places: Tensor) -> Tensor:
        """The root [n] of how many times rarer than typical each place is."""
        return ((self.log_typical - self._log_counts(places)) / 2).exp()

    def update(self, before: Tensor, after: Tensor, live: Tensor, valid: Tensor | bool = True) -> None:
        """Count the `valid` [n] steps that enter a cell, so that lingering adds nothing. Forget the scenes that are
        not `live` [scenes]."""
        scene, row, column = cells = cells_of(after)
        entered = (torch.stack(cells_of(before)) != torch.stack(cells)).any(0) & valid
        _, rows, columns = self.counts.shape
        self.counts.mul_(live[:, None, None])
        flat = (scene * rows + row) * columns + column
        self.counts.view(-1).index_add_(0, flat, (entered & (after[:, 2] >= 0)).float())
        mean = (self._log_counts(after) * entered).sum() / entered.sum().clamp(min=1)
        self.log_typical.lerp_(mean, TYPICAL_RATE * entered.any())

    def _log_counts(self, places: Tensor) -> Tensor:
        return (self.counts[cells_of(places)] * (places[:, 2] >= 0)).log1p()


def cells_of(places: Tensor) -> tuple[Tensor, ...]:
    """The scenes, rows and columns [n] that index counts. An unknown scene reads as 0."""
    row, column, scene = places.long().unbind(1)
    return scene.clamp(min=0), row // CELL, column // CELL
