"""From raw observations to what the networks read."""

import itertools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from ..config.settings import NetworkSettings
from ..config.spec import Block, EnvSpec
from .moments import RunningMoments
from .scenes import Scenes

CLIP = 5.0
HORIZON = 1_000_000
PIXEL_FLOOR = 0.1  # added to each pixel's deviation, as a share of the whole image's
SCENERY = 0.3  # how much of the whitened picture is left behind its foreground
BYTE = 255  # the bytes of an id are divided by this, and not whitened, so that the id can be found again


class Inputs(nn.Module):
    """Shrinks large images, and whitens every value by statistics that the learner keeps."""

    centre: Tensor
    gain: Tensor
    locate: Callable[[Tensor, Tensor], Tensor] | None = None  # foregrounds [n, F] and scenes [n] to places [n, 2]

    def __init__(self, spec: EnvSpec, settings: NetworkSettings) -> None:
        super().__init__()
        self._parts = spec.parts
        self._mask_size = spec.actions * spec.masked
        self._raw = [Block("image", spec.image_shape)] if spec.image_shape else []
        self._raw += spec.blocks
        self._read = [_shrunk(block, settings.image_size) for block in self._raw]
        self._side, self._shrinks = settings.image_size, self._raw != self._read
        self._numbers = spec.size - sum(block.size for block in self._raw)
        self.image_shape: tuple[int, int, int] | None = spec.image_shape and self._read[0].shape  # pyright: ignore
        self.image_size = math.prod(self.image_shape or (0,))
        self.blocks = self._read[bool(spec.image_shape) :]  # with which the vector begins
        self.vector_size = self._numbers + sum(block.size for block in self.blocks)
        spans = list(zip(self._read, _spans([block.size for block in self._read]), strict=True))
        self._pixels = [span for block, span in spans if block.kind == "image" and spec.dtype == "uint8"]
        self._ids = [span for block, span in spans if block.ids]
        self._whiten_all = settings.whiten
        size = self.image_size + self.vector_size
        self.moments = RunningMoments((size,), HORIZON)
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("gain", torch.ones(size))
        self._spare_ids()
        self.scenes = Scenes(settings.scenes, size) if settings.scenes else None
        self._foreground = settings.foreground

    def forward(self, observation: Tensor) -> Tensor:
        """[..., spec.size] of any type to float32 features [..., F], each image block replaced by its mean."""
        if not self._shrinks:
            return observation.to(torch.float32, memory_format=torch.contiguous_format)
        *blocks, numbers = observation.split([*(block.size for block in self._raw), self._numbers], dim=-1)
        features = [
            values if raw == read else _shrink(values.unflatten(-1, raw.shape), self._side)
            for values, raw, read in zip(blocks, self._raw, self._read, strict=True)
        ]
        return torch.cat([part.float() for part in (*features, numbers)], dim=-1) if self.vector_size else features[0]

    def allowed(self, observation: Tensor) -> Tensor | None:
        """The allowed actions [..., A] at observations or features [..., F]. None if the environment has no mask."""
        if not self._mask_size:
            return None
        mask = observation[..., -self._mask_size :].float()
        return mask == mask.amax(-1, keepdim=True)  # so a row of filler, which is all zeros, allows all

    def only(self, names: Collection[str]) -> "Inputs":
        """A view whose networks read these parts of the observation and no others. With no names, they read all."""
        kept = [name.lower() in map(str.lower, names) for name, _ in self._parts]
        if not names or all(kept):
            return self
        # The image and the blocks come first, and may have been shrunk.
        sizes = [block.size for block in self._read] + [size for _, size in self._parts[len(self._read) :]]
        blocks = itertools.compress(self.blocks, kept[bool(self.image_shape) :])
        return SomeInputs(self, list(itertools.compress(_spans(sizes), kept)), list(blocks))

    def whiten(self, features: Tensor) -> Tensor:
        return (features - self.centre).mul_(self.gain).clamp_(-CLIP, CLIP)

    def scale(self, features: Tensor) -> Tensor:
        """What the Q-network and the embedding read: whitened values, or the paper's pixels over 255.

        With `locate` it is [..., 2 * F]: that picture, and then the same with the agent in its middle.
        """
        if self.scenes is None or not self._foreground:
            return self.whiten(features) if self._whiten_all else features / BYTE
        scene = self.scenes.nearest(features)
        foreground = self.scenes.foreground(features, scene)
        scaled = foreground.clamp(-CLIP, CLIP).add_(self.whiten(features), alpha=SCENERY)
        if self.locate is None or self.image_shape is None:
            return scaled
        images = scaled.flatten(0, -2).unflatten(1, self.image_shape)
        places = self.locate(foreground.flatten(0, -2), scene.flatten())
        return torch.cat([scaled, centred(images, places).reshape(scaled.shape)], -1)

    def update(self, features: Tensor) -> None:
        """Fold [n, F] features into the statistics."""
        self.moments.update(features)
        if self.scenes is not None:
            self.scenes.update(features)
        deviation = self.moments.variance.sqrt()
        for span in self._pixels:  # a table of floats may have a scale for each column, so it shares no floor
            deviation[span] += PIXEL_FLOOR * self.moments.variance[span].mean().sqrt()
        # A value that has never varied reads 0, and the clip when it first does.
        deviation = torch.maximum(deviation, self.moments.mean.abs() * 1e-6).clamp_(min=1e-30)
        self.centre.copy_(self.moments.mean)
        self.gain.copy_(deviation.reciprocal())
        self._spare_ids()

    def _spare_ids(self) -> None:
        for span in self._ids:
            self.centre[span].zero_()
            self.gain[span].fill_(1 / BYTE)


def centred(images: Tensor, places: Tensor) -> Tensor:
    """Images [n, H, W, C], each rolled until the pixel nearest its place [n, 2] is in the middle.

    What leaves at one edge comes in at the other, so a wrong place loses nothing.
    """
    count, height, width, channels = map(int, images.shape)
    row, column = places.round().long()[..., None].unbind(1)
    rows = (torch.arange(height, device=images.device) + row + (height - height // 2)) % height
    rows = rows + height * torch.arange(count, device=images.device)[:, None]
    starts = (2 * width * rows + (column + (width - width // 2)) % width) * channels
    twice = torch.cat([images, images], dim=2).flatten()  # so that each rolled row is one piece to copy
    if torch.jit.is_tracing():  # pyright: ignore[reportPrivateImportUsage]  # an export would make every window
        return twice[starts[..., None] + torch.arange(width * channels)].view_as(images)
    return twice.unfold(0, width * channels, 1).index_select(0, starts.flatten()).view_as(images)


def _spans(sizes: Sequence[int]) -> list[slice]:
    return list(itertools.starmap(slice, itertools.pairwise([0, *itertools.accumulate(sizes)])))


def _shrunk(block: Block, side: int) -> Block:
    if block.kind != "image":
        return block
    return replace(block, shape=(*(size // math.ceil(size / side) for size in block.shape[:2]), block.shape[2]))


def _shrink(image: Tensor, side: int) -> Tensor:
    """[..., H, W, C] to flat float32, with no side longer than `side`."""
    height, width = map(int, image.shape[-3:-1])
    down, across = math.ceil(height / side), math.ceil(width / side)
    image = image[..., : height - height % down, : width - width % across, :]
    rows = image[..., 0::down, :, :].to(torch.float32, memory_format=torch.contiguous_format, copy=True)
    for offset in range(1, down):
        rows += image[..., offset::down, :, :]
    blocks = rows[..., 0::across, :]
    for offset in range(1, across):
        blocks = blocks + rows[..., offset::across, :]
    return blocks.flatten(-3).div_(down * across)


class SomeInputs(Inputs):
    """It takes the whole's features [..., F]. `whiten` and `scale` give some columns, which its sizes describe."""

    def __init__(self, whole: Inputs, spans: list[slice], blocks: Sequence[Block] = ()) -> None:
        nn.Module.__init__(self)  # the statistics stay the whole's
        self.whole, self._spans, self.scenes, self._mask_size = whole, spans, None, whole._mask_size
        self.blocks = list(blocks)
        self.image_shape = whole.image_shape if spans[0].start == 0 else None
        self.image_size = math.prod(self.image_shape or (0,))
        self.vector_size = sum(span.stop - span.start for span in spans) - self.image_size

    def whiten(self, features: Tensor) -> Tensor:
        return self._pick(self.whole.whiten(features))

    def scale(self, features: Tensor) -> Tensor:
        return self._pick(self.whole.scale(features))

    def _pick(self, values: Tensor) -> Tensor:
        return torch.cat([values[..., span] for span in self._spans], dim=-1)
