"""NoisyNet's linear layer (Fortunato et al., arXiv 1706.10295)."""

import math
from typing import Literal

import torch
from torch import Tensor, nn

from .products import linear

NoiseKind = Literal["factorised", "independent"]


class NoisyLinear(nn.Module):
    """y = (mu_w + sigma_w * eps_w) x + (mu_b + sigma_b * eps_b), with p inputs and q outputs (equation 9).

    Noise is an argument and no part of the layer: draw it with `sample`, and hold it for as long as you like.
    """

    def __init__(self, inputs: int, outputs: int, kind: NoiseKind = "factorised") -> None:
        """`inputs` is p and `outputs` q. The `kind` of noise also decides how mu and sigma start (section 3.2)."""
        super().__init__()
        self.kind = kind
        if kind == "factorised":
            bound, sigma = 1 / math.sqrt(inputs), 0.5 / math.sqrt(inputs)
        else:
            bound, sigma = math.sqrt(3 / inputs), 0.017
        self.weight_mu = nn.Parameter(torch.empty(outputs, inputs).uniform_(-bound, bound))
        self.bias_mu = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound))
        self.weight_sigma = nn.Parameter(torch.full((outputs, inputs), sigma))
        self.bias_sigma = nn.Parameter(torch.full((outputs,), sigma))

    def sample(self, rows: int, generator: torch.Generator | None = None) -> Tensor:
        """A separate draw for each of `rows` inputs.

        Factorised: [rows, p + q], holding f(in) and then f(out), with f(x) = sign(x) sqrt(|x|). Then eps_w is
        f(out) f(in)^T and eps_b is f(out) (equations 10 and 11). Independent: [rows, q, p + 1], the bias last.
        """
        q, p = self.weight_mu.shape
        shape = (rows, p + q) if self.kind == "factorised" else (rows, q, p + 1)
        noise = torch.randn(shape, generator=generator, device=self.weight_mu.device)
        return noise.abs().sqrt_().copysign_(noise) if self.kind == "factorised" else noise

    def forward(self, x: Tensor, noise: Tensor | None = None) -> Tensor:
        """x [..., rows, p] to [..., rows, q], under `noise` from `sample`. Without it, mu alone is used."""
        y = linear(x, self.weight_mu, self.bias_mu)
        if noise is None:
            return y
        if self.kind == "factorised":
            p = x.shape[-1]
            return y + linear(x * noise[:, :p], self.weight_sigma, self.bias_sigma) * noise[:, p:]
        spread = torch.einsum("...rp,rqp->...rq", x, self.weight_sigma * noise[..., :-1])
        return y + spread + self.bias_sigma * noise[..., -1]

    def sigma_bar(self) -> Tensor:
        """The mean of |sigma_w|, by which the paper follows a layer's noise."""
        return self.weight_sigma.detach().abs().mean()
