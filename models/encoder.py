"""The trunk that follows from the observation space."""

import math

import torch
from torch import Tensor, nn

from ..config.settings import NetworkSettings
from .inputs import Inputs

MIN_PICTURE_SIDE = 32  # a smaller image is taken for a grid, in which every cell counts


class Encoder(nn.Module):
    """Convolutions for the image and a hidden layer for the vector, joined by one linear layer."""

    def __init__(self, inputs: Inputs, settings: NetworkSettings, outputs: int) -> None:
        super().__init__()
        self.mixed_precision = False
        self._image_shape, self._image_size = inputs.image_shape, inputs.image_size
        self.image = self.vector = None
        joined = 0
        if inputs.image_shape:
            *sides, channels = inputs.image_shape
            self.image = nn.Sequential()
            stack = settings.convolutions if min(sides) >= MIN_PICTURE_SIDE else settings.grid_convolutions
            for filters, kernel, stride in stack:
                if min(sides) >= kernel:
                    self.image.extend([nn.Conv2d(channels, filters, kernel, stride), nn.ReLU(inplace=True)])
                    sides, channels = [(side - kernel) // stride + 1 for side in sides], filters
            joined += math.prod(sides) * channels
        if inputs.vector_size:
            self.vector = nn.Sequential(nn.Linear(inputs.vector_size, settings.width), nn.ReLU(inplace=True))
            joined += settings.width
        self.join = nn.Linear(joined, outputs)

    def forward(self, scaled: Tensor) -> Tensor:
        """[..., F] to float32 [..., outputs], with no final activation."""
        flat = scaled.flatten(0, -2)
        parts = []
        with torch.autocast(flat.device.type, torch.bfloat16, enabled=self.mixed_precision):
            if self.image is not None and self._image_shape:
                # Both permutations are views: the image stays channels-last in memory.
                image = flat[:, : self._image_size].unflatten(1, self._image_shape).permute(0, 3, 1, 2)
                parts.append(self.image(image).permute(0, 2, 3, 1).flatten(1))
            if self.vector is not None:
                parts.append(self.vector(flat[:, self._image_size :]))
            joined = self.join(parts[0] if len(parts) == 1 else torch.cat(parts, dim=1))
        return joined.float().unflatten(0, scaled.shape[:-1])


def set_precision(network: nn.Module, precision: str, device: torch.device) -> None:
    """Run the encoders of `network` in bfloat16 if asked, or under "auto" if the device is built for it."""
    if precision != "auto":
        wanted = precision == "bfloat16"
    elif device.type == "cuda":
        wanted = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities = torch.cpu.get_capabilities()
        wanted = bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    for module in network.modules():
        if isinstance(module, Encoder):
            module.mixed_precision = wanted
