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
        self.register_buffer("counts", no_counts(scenes, height, width))
        self.register_buffer("log_typical", torch.zeros(()))  # the mean log count of the places lately met

    def forward(self, places: Tensor) -> Tensor:
        """The root [n] of how many times rarer than typical each place is."""
        return ((self.log_typical - self._log_counts(places)) / 2).exp()

    def update(self, before: Tensor, after: Tensor, live: Tensor, valid: Tensor | bool = True) -> None:
        """Count the `valid` [n] steps that enter a cell, so that lingering adds nothing. Forget the scenes that are
        not `live` [scenes]."""
        entered = (torch.stack(cells_of(before)) != torch.stack(cells_of(after))).any(0) & valid
        self.counts.mul_(live[:, None, None])
        add_counts(self.counts, after, entered)
        mean = (self._log_counts(after) * entered).sum() / entered.sum().clamp(min=1)
        self.log_typical.lerp_(mean, TYPICAL_RATE * entered.any())

    def _log_counts(self, places: Tensor) -> Tensor:
        return counts_at(self.counts, places).log1p()


def no_counts(scenes: int, height: int, width: int) -> Tensor:
    """Zeros [scenes, rows, columns], one for each cell of pictures of this size."""
    return torch.zeros(scenes, -(-height // CELL), -(-width // CELL))


def counts_at(counts: Tensor, places: Tensor) -> Tensor:
    """[n], and 0 in an unknown scene."""
    return counts[cells_of(places)] * (places[:, 2] >= 0)


def add_counts(counts: Tensor, places: Tensor, amounts: Tensor) -> None:
    """Add amounts [n] at those places whose scene is known."""
    (scene, row, column), (_, rows, columns) = cells_of(places), counts.shape
    flat = (scene * rows + row) * columns + column
    counts.view(-1).index_add_(0, flat, amounts.to(counts.dtype) * (places[:, 2] >= 0))


def cells_of(places: Tensor) -> tuple[Tensor, ...]:
    """The scenes, rows and columns [n] that index counts. An unknown scene reads as 0."""
    row, column, scene = places.long().unbind(1)
    return scene.clamp(min=0), row // CELL, column // CELL


def typical(counts: Tensor) -> Tensor:
    """The geometric mean of counts [..., k] over the events that they count, [...]. 1 where there are none."""
    return (counts.xlogy(counts).sum(-1) / counts.sum(-1).clamp(min=1)).exp()
