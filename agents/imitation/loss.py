"""What the learner does with the marked steps of a batch."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ...config.settings import Settings
from ...replay.service import Sample
from ..batch import Batch
from ..returns import select


def marks_of(settings: Settings, device: torch.device, sample: Sample) -> Tensor | None:
    """The steps to imitate, bool [replay.length, B]. None if the agent does not imitate."""
    if not settings.imitated_sequences:
        return None
    unmarked = np.zeros((len(sample.blobs) - len(sample.marks), settings.replay.length), bool)
    return torch.as_tensor(np.stack([*unmarked, *sample.marks], axis=1), device=device)


def with_other_states(batch: Batch) -> Batch:
    """A route's sequences start from the recurrent states of others in the batch, whose first half holds no route.

    Their own are as old as the route, and would let the network tell each step by heart.
    """
    if batch.marks is None:
        return batch
    others = batch.state.roll(len(batch.state) // 2, 0)
    return replace(batch, state=others.where(batch.marks.any(0)[:, None, None], batch.state))


def imitation_loss(logits: Tensor, action: Tensor, marks: Tensor) -> tuple[Tensor, Tensor]:
    """The cross-entropy of the marked actions: summed over time and averaged over the batch, and for each step.

    `logits` are [T, B, A], and `action` and `marks` [T, B].
    """
    total = -(select(logits.log_softmax(-1), action) * marks).sum()
    return total / marks.shape[1], total / marks.sum().clamp(min=1)
