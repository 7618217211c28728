"""A network's last layers, noisy or plain."""

import torch
from torch import Tensor, nn

from ..config.settings import NetworkSettings, NoiseSettings, Settings
from .noisy import NoisyLinear
from .products import MIN_ROUNDED, Linear

Draw = dict[nn.Module, Tensor]  # a sample for each noisy layer

# A generator draws anew, for each of the B rows of an input [..., B, inputs]. With None, mu alone is used.
Noise = torch.Generator | Draw | None


class PlainHead(nn.ModuleDict):
    """A hidden layer and an output layer. With `mixed_precision`, a wide hidden layer's products are in bfloat16."""

    mixed_precision = False

    def __init__(self, inputs: int, outputs: int, network: NetworkSettings, noise: NoiseSettings) -> None:
        def layer(p: int, q: int, *, noisy: bool) -> nn.Module:
            return NoisyLinear(p, q, noise.kind) if noisy and noise.enabled else Linear(p, q)

        super().__init__(
            {
                "hidden": layer(inputs, network.head_width, noisy=noise.layers == "heads"),
                "norm": nn.LayerNorm(network.head_width) if network.layer_norm else nn.Identity(),
                "relu": nn.ReLU(),
                "output": layer(network.head_width, outputs, noisy=True),
            }
        )
        for weight in self["output"].parameters():
            weight.data *= network.output_scale
        self._wide = network.shortcuts and inputs * network.head_width >= MIN_ROUNDED

    def forward(self, x: Tensor, noise: Noise = None) -> Tensor:
        """[..., B, inputs] to [..., B, outputs]."""
        # One step has too few rows to repay rounding the weights.
        if self.mixed_precision and self._wide and x.ndim > 2:
            with torch.autocast(x.device.type, torch.bfloat16):
                x = _through(self["hidden"], x, noise).float()
        else:
            x = _through(self["hidden"], x, noise)
        return _through(self["output"], self["relu"](self["norm"](x)), noise)


def _through(layer: nn.Module, x: Tensor, noise: Noise) -> Tensor:
    if noise is None or not isinstance(layer, NoisyLinear):
        return layer(x)
    return layer(x, noise[layer] if isinstance(noise, dict) else layer.sample(x.shape[-2], noise))


class DuellingHead(nn.Module):
    """A value and advantages (Wang et al., arXiv 1511.06581)."""

    def __init__(
        self, inputs: int, actions: int, network: NetworkSettings, noise: NoiseSettings, values: int = 1
    ) -> None:
        """`values` Q-functions share the hidden layers."""
        super().__init__()
        self._actions = actions
        self.value, self.advantage = (PlainHead(inputs, size, network, noise) for size in (values, values * actions))

    def forward(self, x: Tensor, generator: Noise = None) -> Tensor:
        """[..., B, inputs] to Q-values [..., B, values * actions]."""
        value, advantage = self.value(x, generator), self.advantage(x, generator).unflatten(-1, (-1, self._actions))
        return (value[..., None] + advantage - advantage.mean(-1, keepdim=True)).flatten(-2)


def make_head(inputs: int, actions: int, settings: Settings) -> nn.Module:
    """It gives as many outputs as the algorithm asks for."""
    outputs = settings.algorithm.outputs(actions)
    if settings.network.duelling:
        return DuellingHead(inputs, actions, settings.network, settings.noise, outputs // actions)
    return PlainHead(inputs, outputs, settings.network, settings.noise)


def draw(head: nn.Module, rows: int, generator: torch.Generator) -> Draw:
    """Noise for `rows` inputs, to hold for as long as you like."""
    return {layer: layer.sample(rows, generator) for layer in head.modules() if isinstance(layer, NoisyLinear)}
