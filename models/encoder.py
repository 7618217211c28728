"""The trunk that follows from the observation space."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..config.settings import MIN_PICTURE_SIDE as MIN_PICTURE_SIDE
from ..config.settings import NetworkSettings
from .blocks import Blocks, Plain
from .changes import Stream, convolve_sequences
from .heads import PlainHead
from .inputs import Inputs
from .products import Linear

# Multiplications for a frame. Below these, convolving costs less than finding what changed, in an actor and a learner.
MIN_PRODUCTS = 200_000
MIN_SEQUENCE_PRODUCTS = 2_000_000
MIN_SEQUENCE = 8  # the first frame of each is computed whole


class Convolution(nn.Conv2d):
    """On AVX2, torch's backward pass corrupts memory for a channels-last 1x1 kernel with a stride. So it is sliced."""

    def forward(self, input: Tensor) -> Tensor:
        if self.kernel_size != (1, 1):
            return super().forward(input)
        return F.conv2d(input[..., :: self.stride[0], :: self.stride[1]], self.weight, self.bias)


class Trunk(nn.Module):
    """Maps scaled observations [..., F] to float32 [..., outputs], with no final activation. Time, if any, is first."""

    outputs: int
    mixed_precision = False


def plain_form(inputs: Inputs | Plain, settings: NetworkSettings, frames: int) -> tuple[nn.Module, Plain]:
    """A module that embeds whatever is not yet numbers, and the sizes of what it gives."""
    if isinstance(inputs, Plain):
        return nn.Identity(), inputs
    if not inputs.blocks:
        return nn.Identity(), Plain(inputs.image_shape, inputs.vector_size)
    blocks = Blocks(inputs, settings, frames, lambda image: Encoder(image, settings, settings.width))
    return blocks, blocks.plain


class Encoder(Trunk):
    """Convolutions for the image and a hidden layer for the vector, joined by one linear layer."""

    def __init__(
        self,
        inputs: Inputs | Plain,
        settings: NetworkSettings,
        outputs: int | None,
        *,
        pooled: bool = False,
        frames: int = 1,
    ) -> None:
        """With `pooled`, the image gives each filter's largest response, wherever that is.

        With no `outputs` there is no joining layer. With several `frames`, each input value is that many in a row.
        """
        super().__init__()
        self.blocks, inputs = plain_form(inputs, settings, frames)
        self._image_shape = inputs.image_shape and (*inputs.image_shape[:2], inputs.image_shape[2] * frames)
        self._image_size = inputs.image_size * frames
        self.image = self.vector = None
        self._follows = False
        self._stream: Stream | None = None
        joined = products = 0
        if self._image_shape:
            *sides, channels = self._image_shape
            self.image = nn.Sequential()
            # A small image is taken for a grid, in which every cell counts.
            picture = min(sides) >= settings.picture_side and not inputs.cells
            stack = settings.convolutions if picture else settings.grid_convolutions
            for filters, kernel, stride in stack:
                if min(sides) >= kernel:
                    self.image.extend([Convolution(channels, filters, kernel, stride), nn.ReLU(inplace=True)])
                    sides = [(side - kernel) // stride + 1 for side in sides]
                    products += math.prod(sides) * filters * kernel * kernel * channels
                    channels = filters
            if pooled:
                self.image.insert(max(len(self.image) - 1, 0), nn.AdaptiveMaxPool2d(1))  # cheaper before the ReLU
            joined += channels if pooled else math.prod(sides) * channels
        if inputs.vector_size:
            self.vector = nn.Sequential(nn.Linear(inputs.vector_size * frames, settings.width), nn.ReLU(inplace=True))
            joined += settings.width
        self.join = Linear(joined, outputs) if outputs else nn.Identity()
        self.outputs = outputs or joined
        self._skips_unchanged = settings.shortcuts and not pooled and products >= MIN_PRODUCTS
        self._heavy = products >= MIN_SEQUENCE_PRODUCTS

    def forward(self, scaled: Tensor) -> Tensor:
        scaled = self.blocks(scaled)
        flat = scaled.flatten(0, -2)
        parts = []
        with torch.autocast(flat.device.type, torch.bfloat16, enabled=self.mixed_precision):
            if self.image is not None and self._image_shape:
                parts.append(
                    self._convolve(self.image, scaled[..., : self._image_size].unflatten(-1, self._image_shape))
                )
            if self.vector is not None:
                parts.append(self.vector(flat[:, self._image_size :]))
            joined = self.join(parts[0] if len(parts) == 1 else torch.cat(parts, dim=1))
        return joined.float().unflatten(0, scaled.shape[:-1])

    def _convolve(self, stack: nn.Sequential, images: Tensor) -> Tensor:
        """Images [..., H, W, C] to [n, h * w * c]."""
        outputs = None
        if self._skips_unchanged and images.is_cpu and not images.requires_grad:
            if self._follows and torch.is_inference_mode_enabled():
                dtype = torch.bfloat16 if self.mixed_precision else torch.float32
                self._stream = self._stream or Stream(_convolutions(stack), dtype)
                outputs = self._stream(images.flatten(0, -4))
            elif self._heavy and images.ndim == 5 and len(images) >= MIN_SEQUENCE:
                outputs = convolve_sequences(images, _convolutions(stack))
        if outputs is not None:
            return outputs
        # Both permutations are views: the image stays channels-last in memory.
        return stack(images.flatten(0, -4).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1)

    def follow(self) -> None:
        """From now on the weights change only by loading, and each call shows the same environments a step later."""
        self._follows = True
        self.register_load_state_dict_post_hook(Encoder._forget)
        if self.mixed_precision:  # rounded once, as they are loaded, and not at every step
            self.join.bfloat16()

    def _forget(self, _keys: object) -> None:
        self._stream = None


def _convolutions(stack: nn.Sequential) -> list[nn.Conv2d]:
    return [layer for layer in stack if isinstance(layer, nn.Conv2d)]


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in it. Emulated, it is slower than float32."""
    if device.type != "cpu":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def set_precision(network: nn.Module, precision: str, device: torch.device) -> bool:
    """Use bfloat16 in `network` if asked, or under "auto" if the device is built for it. Returns whether it does."""
    wanted = has_bfloat16(device) if precision == "auto" else precision == "bfloat16"
    for module in network.modules():
        if isinstance(module, Trunk | PlainHead):
            module.mixed_precision = wanted
    return wanted
