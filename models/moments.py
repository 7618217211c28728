"""A running mean and variance that travels with the weights."""

import torch
from torch import Tensor, nn


class RunningMoments(nn.Module):
    """Exact over the first `horizon` samples, and a moving average with that horizon after them."""

    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, shape: tuple[int, ...], horizon: int) -> None:
        super().__init__()
        self.horizon = horizon
        # float64, because the square of a float32 may lie outside float32's range.
        for name, size in (("count", ()), ("mean", shape), ("variance", shape)):
            self.register_buffer(name, torch.zeros(size, dtype=torch.float64))

    @torch.no_grad()
    def update(self, samples: Tensor) -> None:
        """Fold in [n, *shape] samples."""
        samples = samples.double()
        mean = samples.mean(0)
        variance = (samples - mean).square_().mean(0)
        self.count += len(samples)
        share = len(samples) / self.count.clamp(max=max(self.horizon, len(samples)))
        shift = mean - self.mean
        self.variance.lerp_(variance, share).add_(share * (1 - share) * shift.square())
        self.mean.add_(share * shift)

    def standardise(self, values: Tensor) -> Tensor:
        """Values [..., *shape] in deviations from the mean, as float32. 0 while there is no spread."""
        deviation = self.variance.sqrt()
        return torch.where(deviation > 0, (values - self.mean) / deviation, 0).float()
