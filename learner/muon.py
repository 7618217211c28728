"""Muon: momentum whose step is orthogonalised, so that rare directions learn as fast as common ones.

`torch.optim.Muon` takes no convolutions and always iterates in bfloat16, which a CPU without it emulates slowly.
"""

import math
from collections.abc import Iterable
from typing import Any, cast

import torch
from torch import Tensor

MOMENTUM = 0.9
QUINTIC = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5
WIDE = 2  # columns for each row, from which iterating on the Gram matrix is cheaper
ADAM_STEP_SIZE = 0.2  # the root mean square of a typical Adam step, so that both can share a learning rate


def orthogonalise(matrix: Tensor) -> Tensor:
    """A matrix with the same singular vectors and singular values near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    a, b, c = QUINTIC
    x = matrix / matrix.norm().clamp(min=1e-12)
    if x.shape[1] < WIDE * x.shape[0]:
        for _ in range(ITERATIONS):
            gram = x @ x.T
            x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
        return x
    # Each iteration multiplies x by a polynomial in its Gram matrix, so all can be done on that small matrix alone.
    gram, product = x @ x.T, None
    for left in reversed(range(ITERATIONS)):
        factor = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal().add_(a)
        product = factor if product is None else factor @ product
        gram = factor @ gram @ factor if left else gram
    return cast(Tensor, product) @ x


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                if not self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
                momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
                direction = orthogonalise(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
                size = group["lr"] * ADAM_STEP_SIZE * math.sqrt(max(direction.shape))
                if group["weight_decay"]:
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(direction.reshape(weight.shape), alpha=size)
