"""What networks and replay need to know of an environment."""

import math
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Block:
    """A part that lies in the vector, but is no mere numbers. An id is stored as `digits` bytes, the lowest first."""

    kind: str  # image, grid, ids or text. In a text, the id 0 is padding
    shape: tuple[int, ...]  # height, width and channels; or the count of ids or tokens
    ids: int = 0  # how many different ones there may be

    @property
    def digits(self) -> int:
        return max(math.ceil((self.ids - 1).bit_length() / 8), 1)

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.digits


@dataclass(frozen=True)
class EnvSpec:
    """An environment as the networks see it.

    An observation is one flat array of `size` values: an image in height, width, channel order, then a vector.
    Either part may be absent. If it is `masked`, the vector ends with a 1 for each allowed action and a 0 for the rest.
    It begins with the `blocks`.
    """

    image_shape: tuple[int, int, int] | None
    vector_size: int
    dtype: str
    actions: int
    frames_per_step: int = 1
    masked: bool = False
    # Each part's name and its count of values, in the array's order. Empty where the one part is `observation`.
    parts: tuple[tuple[str, int], ...] = field(default=(), compare=False, repr=False)
    blocks: tuple[Block, ...] = ()

    @property
    def size(self) -> int:
        return (math.prod(self.image_shape) if self.image_shape else 0) + self.vector_size
