"""Stored rows as tensors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..models.network import Context


class Rows(NamedTuple):
    """The fields of `replay.sequence.ROW`, each [T, B]."""

    reward: Tensor
    intrinsic: Tensor
    probability: Tensor
    action: Tensor
    mixture: Tensor
    first: Tensor
    last: Tensor
    terminal: Tensor

    @classmethod
    def of(cls, rows: np.ndarray, device: torch.device | None = None) -> "Rows":
        arrays = (
            rows[name].astype(np.int64 if name in ("action", "mixture") else rows.dtype[name], order="C")
            for name in cls._fields
        )
        return cls(*(torch.as_tensor(array, device=device) for array in arrays))

    def during(self, steps: slice) -> "Rows":
        return Rows(*(field[steps] for field in self))

    @property
    def context(self) -> Context:
        return Context(self.first, self.action, self.reward, self.intrinsic, self.mixture)


@dataclass(frozen=True)
class Batch:
    """B sequences of T rows, time first."""

    observation: Tensor  # [T, B, spec.size], as the environment gave it
    rows: Rows
    state: Tensor  # [B, 2, width], before row 0
    weights: Tensor  # [B] importance weights
    targets: Tensor | None = None  # [replay.length, B], where actors work the returns out
    fresh: tuple["Batch", ...] = ()  # new sequences, where the learner must see each once
    marks: Tensor | None = None  # bool [replay.length, B]: the steps to imitate, if the agent imitates

    @classmethod
    def of(cls, records: np.ndarray, weights: np.ndarray, device: torch.device | None = None) -> "Batch":
        return cls(
            torch.as_tensor(records["observation"], device=device).transpose(0, 1),
            Rows.of(records["rows"].T, device),
            torch.as_tensor(records["state"], device=device).float(),
            torch.tensor(weights, device=device),
            torch.as_tensor(records["target"], device=device).T if "target" in (records.dtype.names or ()) else None,
        )
