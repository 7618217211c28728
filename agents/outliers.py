"""Tells the rewards that set a task's scale from those that lie far above it."""

import torch
from torch import Tensor, nn

from .batch import Rows

GAP = 10  # an outlier is over this many times the next richest sequence, and counts as this many
COMMON = 64  # a reward that this many different sequences hold is no outlier
SAME = 1e-4  # two sums of the same rewards differ by a smaller share than this


def signatures(rows: Rows) -> Tensor:
    """A hash [B] of what was played in rows [T, B], whatever it paid. It shows a replayed sequence to be no new one."""
    floats = rows.intrinsic.float().view(torch.int32).long() + 3 * rows.probability.float().view(torch.int32).long()
    row = floats + 40_503 * (2 * (256 * rows.action + rows.mixture) + rows.first)
    return (row * torch.arange(1, len(row) + 1, device=row.device).square()[:, None]).sum(0)


class Richest(nn.Module):
    """The richest different sequences of the last `memory` batches that had any reward, the richest first.

    Only ratios of rewards matter to it. Its shapes are fixed and it reads no value, so a CUDA graph can hold it.
    """

    total: Tensor  # the sum of a sequence's absolute rewards; 0 in an empty place
    signature: Tensor
    seen: Tensor  # by the clock
    clock: Tensor

    def __init__(self, memory: int) -> None:
        super().__init__()
        self._memory = memory
        self.register_buffer("total", torch.zeros(2 * COMMON))  # the second half stands in for those that expire
        self.register_buffer("signature", torch.zeros(2 * COMMON, dtype=torch.int64))
        self.register_buffer("seen", torch.zeros(2 * COMMON, dtype=torch.int64))
        self.register_buffer("clock", torch.zeros((), dtype=torch.int64))

    def add(self, total: Tensor, signature: Tensor | None) -> None:
        """Take in a batch's sequences [B]. Without signatures, each is a new one."""
        count = len(total)
        self.clock += total.any()
        totals = torch.cat([total, self.total * (self.clock - self.seen < self._memory)])
        marks = torch.cat([self.clock.expand(count) if signature is None else signature, self.signature])
        if signature is not None:
            same = (signature[:, None] == marks) & ((total[:, None] - totals).abs() <= SAME * totals)
            totals = totals * ~same.triu(1).any(0)
        totals, order = totals.sort(descending=True, stable=True)
        kept = order[: len(self.total)]
        self.total.copy_(totals[: len(kept)])
        self.signature.copy_(marks.gather(0, kept))
        self.seen.copy_(torch.cat([self.clock.expand(count), self.seen]).gather(0, kept))

    def scale(self, before: Tensor) -> Tensor:
        """The richest that is no outlier, of these and the scale `before`.

        It lies under the first gap above the `COMMON`th richest. While there are few, a quarter of the way up from
        the poorest stands in for that one, so a task's only reward is its scale however rare it is.
        """
        count = (self.total > 0).sum(0, keepdim=True)
        common = self.total.gather(0, (count - count // 4).clamp(1, COMMON) - 1)
        ranked = torch.cat([before[None], self.total]).sort(descending=True).values
        under_gap = (ranked[:-1] > GAP * ranked[1:]) & (ranked[1:] >= common) & (ranked[1:] > 0)
        inherited = (before > self.total[0]) & (self.clock < self._memory)  # from weights that came without this record
        return torch.where(under_gap & ~inherited, ranked[1:], ranked[0]).amin()
