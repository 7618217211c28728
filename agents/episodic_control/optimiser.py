"""Gradient descent on the rows of the dictionaries that a batch has read."""

from typing import Any

import torch

from .algorithm import DictionarySettings
from .dictionary import Dictionaries


class SparseDescent(torch.optim.Optimizer):
    """It keeps no state, so an evicted entry leaves nothing behind, and no step depends on the scale of the rewards.

    A value's step is `value_rate` of the mean of what its readers ask for; their sum could overshoot. The keys' step
    has `key_rate` as its root mean square.
    """

    def __init__(self, dictionaries: Dictionaries, settings: DictionarySettings) -> None:
        keys, values = ([getattr(dictionary, name) for dictionary in dictionaries] for name in ("keys", "values"))
        groups = [
            {"params": keys, "lr": settings.key_rate, "normalise": True},
            {"params": values, "lr": settings.value_rate / 2, "normalise": False},
        ]
        super().__init__(groups, {})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    rows, readers = weight.grad._indices()[0].unique(return_counts=True)
                    step = weight.grad.coalesce().values() / readers[:, None]
                    if group["normalise"]:
                        step = step / step.double().square().mean().sqrt().clamp(min=1e-30).float()
                    weight.index_add_(0, rows, step, alpha=-group["lr"])
