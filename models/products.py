"""Products of a large matrix with a few rows, which on a CPU are bound by reading the matrix."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MIN_ROUNDED = 250_000  # values in a matrix


def round_matrices(module: nn.Module) -> None:
    """Hold the large matrices of `module` in bfloat16 from now on. Its layers must multiply by `linear`."""
    for weight in module.parameters():
        if weight.ndim == 2 and weight.numel() >= MIN_ROUNDED:
            weight.data = weight.data.bfloat16()


def is_rounded(weight: Tensor) -> bool:
    return weight.dtype == torch.bfloat16 and weight.is_cpu and weight.numel() >= MIN_ROUNDED


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x [..., p] to [..., q], for a weight [q, p]. A rounded one goes on the left, where it need not be repacked."""
    if not is_rounded(weight):
        return F.linear(x, weight, bias)
    columns = weight @ x.reshape(-1, x.shape[-1]).bfloat16().t()  # [q, rows]
    y = columns.t().to(torch.float32, memory_format=torch.contiguous_format)
    return (y if bias is None else y + bias).view(*x.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)
