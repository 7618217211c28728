"""Leaving rows out of a computation, where that saves time."""

import torch
from torch import Tensor


def rows_with(mask: Tensor, most: int | None = None) -> Tensor:
    """Indices [k] that include all those, at `most` so many, where `mask` [n] is set. The caller masks the others.

    A CPU gets no others. A GPU gets a fixed number, since the host would have to wait for it to count them.
    """
    if mask.is_cpu:
        return mask.nonzero()[:, 0]
    if most is None or most >= len(mask):
        return torch.arange(len(mask), device=mask.device)
    return mask.float().topk(most).indices
