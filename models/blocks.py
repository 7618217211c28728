"""Text, ids and further images as features, so that an encoder meets one image and one vector at most."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..config.settings import NetworkSettings
from .inputs import Inputs
from .symbols import TEXT_WIDTH, Grid, Table, Words, ids_of


class Plain(NamedTuple):
    """The sizes of an input that is one image and one vector of numbers."""

    image_shape: tuple[int, int, int] | None
    vector_size: int
    cells: bool = False  # the image is a grid, however large

    @property
    def image_size(self) -> int:
        return math.prod(self.image_shape or (0,))


class Blocks(nn.Module):
    """Makes an input with blocks `plain`. Without an image, the first grid becomes that. The rest join the vector."""

    def __init__(
        self, inputs: Inputs, settings: NetworkSettings, frames: int, convolve: Callable[[Plain], nn.Module]
    ) -> None:
        """`convolve` builds what maps a further image to `settings.width` features."""
        super().__init__()
        self._blocks, self._frames = inputs.blocks, frames
        sizes = [block.size for block in inputs.blocks]
        self._sizes = [inputs.image_size, *sizes, inputs.vector_size - sum(sizes)]
        texts = sum(block.kind == "text" for block in inputs.blocks) * TEXT_WIDTH
        image, cells, vector = inputs.image_shape, False, self._sizes[-1] + texts
        self.first, self.then = nn.ModuleDict(), nn.ModuleDict()  # by the block's place
        for place, block in enumerate(inputs.blocks):
            key, shape = str(place), block.shape
            if block.kind == "text":
                self.first[key] = Words(block, settings.shortcuts)
            elif block.kind == "ids":
                self.first[key] = table = Table(block.ids, 1, settings.width if shape == (1,) else None)
                vector += shape[0] * table.width
            elif block.kind == "grid":
                self.first[key] = grid = Grid(block, texts)
                shape = grid.shape
            if len(shape) == 3 and image is None and block.kind == "grid":
                image, cells = shape, True
            elif len(shape) == 3:
                self.then[key] = convolve(Plain(shape, 0, block.kind == "grid"))
                vector += settings.width
        self.plain = Plain(image, vector, cells)

    def forward(self, scaled: Tensor) -> Tensor:
        """[..., F * frames] to [..., plain's size * frames]."""
        single = scaled.reshape(-1, sum(self._sizes), self._frames).transpose(1, 2).flatten(0, 1)
        image, *values, numbers = single.split(self._sizes, dim=1)
        blocks = {str(place): pair for place, pair in enumerate(zip(self._blocks, values, strict=True))}
        texts = [self.first[key](ids_of(*pair)) for key, pair in blocks.items() if pair[0].kind == "text"]
        vector = [numbers, *texts]
        for key, (block, value) in blocks.items():
            if block.kind == "ids":
                vector.append(self.first[key](ids_of(block, value)).flatten(1))
            elif block.kind == "grid":
                value = self.first[key](ids_of(block, value), texts)
                image = image if key in self.then else value
            if key in self.then:
                vector.append(self.then[key](value))
        plain = torch.cat([part.float() for part in (image, *vector)], dim=1)
        size = self.plain.image_size + self.plain.vector_size
        return plain.reshape(-1, self._frames, size).transpose(1, 2).reshape(*scaled.shape[:-1], size * self._frames)
