"""From raw observations to what the networks read."""

import itertools
import math
from collections.abc import Collection

import torch
from torch import Tensor, nn

from ..config.settings import NetworkSettings
from ..config.spec import EnvSpec
from .moments import RunningMoments
from .scenes import Scenes

CLIP = 5.0
HORIZON = 1_000_000
PIXEL_FLOOR = 0.1  # added to each pixel's deviation, as a share of the whole image's
SCENERY = 0.3  # how much of the whitened picture is left behind its foreground


class Inputs(nn.Module):
    """Shrinks large images, and whitens every value by statistics that the learner keeps."""

    centre: Tensor
    gain: Tensor

    def __init__(self, spec: EnvSpec, settings: NetworkSettings) -> None:
        super().__init__()
        self.vector_size = spec.vector_size
        self._parts = spec.parts
        self._mask_size = spec.actions * spec.masked
        self.image_shape: tuple[int, int, int] | None = None
        self._raw_shape = spec.image_shape or (0, 0, 0)
        height, width, channels = self._raw_shape
        self._pool = math.ceil(height / settings.image_size), math.ceil(width / settings.image_size)
        if spec.image_shape:
            self.image_shape = height // self._pool[0], width // self._pool[1], channels
        self.image_size = math.prod(self.image_shape or (0,))
        self._pixels = spec.image_shape is not None and spec.dtype == "uint8"
        self._whiten_all = settings.whiten
        size = self.image_size + self.vector_size
        self.moments = RunningMoments((size,), HORIZON)
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("gain", torch.ones(size))
        self.scenes = Scenes(settings.scenes, size) if settings.scenes else None
        self._foreground = settings.foreground

    def forward(self, observation: Tensor) -> Tensor:
        """[..., spec.size] of any type to float32 features [..., F], each image block replaced by its mean."""
        down, across = self._pool
        if self.image_shape is None or down * across == 1:
            return observation.to(torch.float32, memory_format=torch.contiguous_format)
        height, width, _ = self.image_shape
        image, vector = observation.split([math.prod(self._raw_shape), self.vector_size], dim=-1)
        image = image.unflatten(-1, self._raw_shape)[..., : height * down, : width * across, :]
        rows = image[..., 0::down, :, :].to(torch.float32, memory_format=torch.contiguous_format, copy=True)
        for offset in range(1, down):
            rows += image[..., offset::down, :, :]
        blocks = rows[..., 0::across, :]
        for offset in range(1, across):
            blocks = blocks + rows[..., offset::across, :]
        features = blocks.flatten(-3).div_(down * across)
        return torch.cat([features, vector], dim=-1) if self.vector_size else features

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
        sizes = [size for _, size in self._parts]
        sizes[0] = self.image_size or sizes[0]  # an image comes first, and may have been shrunk
        spans = itertools.starmap(slice, itertools.pairwise([0, *itertools.accumulate(sizes)]))
        return SomeInputs(self, list(itertools.compress(spans, kept)))

    def whiten(self, features: Tensor) -> Tensor:
        return (features - self.centre).mul_(self.gain).clamp_(-CLIP, CLIP)

    def scale(self, features: Tensor) -> Tensor:
        """What the Q-network and the embedding read: whitened values, or the paper's pixels over 255."""
        if self.scenes is not None and self._foreground:
            foreground = self.scenes.foreground(features, self.scenes.nearest(features))
            return foreground.clamp_(-CLIP, CLIP).add_(self.whiten(features), alpha=SCENERY)
        return self.whiten(features) if self._whiten_all else features / 255

    def update(self, features: Tensor) -> None:
        """Fold [n, F] features into the statistics."""
        self.moments.update(features)
        if self.scenes is not None:
            self.scenes.update(features)
        deviation = self.moments.variance.sqrt()
        if self._pixels:  # a table of floats may have a scale for each column, so it shares no floor
            deviation[: self.image_size] += PIXEL_FLOOR * self.moments.variance[: self.image_size].mean().sqrt()
        # A value that has never varied reads 0, and the clip when it first does.
        deviation = torch.maximum(deviation, self.moments.mean.abs() * 1e-6).clamp_(min=1e-30)
        self.centre.copy_(self.moments.mean)
        self.gain.copy_(deviation.reciprocal())


class SomeInputs(Inputs):
    """It takes the whole's features [..., F]. `whiten` and `scale` give some columns, which its sizes describe."""

    def __init__(self, whole: Inputs, spans: list[slice]) -> None:
        nn.Module.__init__(self)  # the statistics stay the whole's
        self.whole, self._spans, self.scenes, self._mask_size = whole, spans, None, whole._mask_size
        self.image_shape = whole.image_shape if spans[0].start == 0 else None
        self.image_size = math.prod(self.image_shape or (0,))
        self.vector_size = sum(span.stop - span.start for span in spans) - self.image_size

    def whiten(self, features: Tensor) -> Tensor:
        return self._pick(self.whole.whiten(features))

    def scale(self, features: Tensor) -> Tensor:
        return self._pick(self.whole.scale(features))

    def _pick(self, values: Tensor) -> Tensor:
        return torch.cat([values[..., span] for span in self._spans], dim=-1)
