"""Saves random transitions up until there are enough for a steady step."""

import torch
from torch import Tensor, nn

from ..bonus import Transitions


class Pool(nn.Module):
    """On a GPU the host must not learn when there are enough. So every call gives all that it holds, in rows of a
    fixed number, and `waiting` says on the device whether the step is to count."""

    waiting: Tensor

    def __init__(self, enough: int) -> None:
        super().__init__()
        self._enough = enough
        self._saved: list[tuple[Tensor, ...]] = []
        self.register_buffer("waiting", torch.zeros(()), persistent=False)  # 1 or 0

    def add(self, transitions: Transitions, fresh: Tensor) -> tuple[Transitions, Tensor] | None:
        """These n and those saved before, with the same rows of `fresh` [n]. On a CPU, None while they are too few."""
        new = (*transitions, fresh)
        if fresh.is_cpu:
            self._saved.append(new)
            if sum(len(saved[0]) for saved in self._saved) < self._enough:
                return None
            (*fields, fresh), self._saved = map(torch.cat, zip(*self._saved, strict=True)), []
            return Transitions(*fields), fresh
        self._saved = self._saved or [tuple(field.new_zeros(self._enough, *field.shape[1:]) for field in new)]
        *fields, fresh = map(torch.cat, zip(self._saved[0], new, strict=True))
        pairs = Transitions(*fields)
        waiting = pairs.valid.sum() < self._enough
        self.waiting.copy_(waiting)
        kept = (~pairs.valid).int().argsort(stable=True)[: self._enough]
        for saved, field in zip(self._saved[0], (*pairs._replace(valid=pairs.valid & waiting), fresh), strict=True):
            saved.copy_(field[kept])
        return pairs, fresh
