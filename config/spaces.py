"""A run's record of its environment's spaces, and of how it reads them."""

import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Part:
    """A leaf of the observation space."""

    path: tuple[str, ...]  # the keys and indices that lead to it
    space: str  # its kind, shape and type, in words that are equal if they are
    bounds: str = ""
    reading: str = "vector"  # or image, grid of ids, category, text, mask or left out
    height_axis: int | None = None  # of an image or a grid. The next axis is its width, and all others are channels
    ids: tuple[int, int] | None = None  # where its values are embedded: the least, and how many there are from it on
    tokens: int = 0  # the most that a text may have

    @property
    def name(self) -> str:
        """As messages and the setting `readings` spell it."""
        return "/".join(re.sub(r"[^\w-]", "_", key) for key in self.path) or "observation"


@dataclass(frozen=True)
class Spaces:
    parts: tuple[Part, ...]  # in the order in which the networks read them
    actions: str
    info_mask: bool = False  # the actions are masked by the info, and by no part


UNRECORDED = Spaces((), "")  # of a run from the first release, which is read by that release's rules


@dataclass(frozen=True)
class Attached:
    """Spaces that travel with settings, and play no part in comparing those."""

    spaces: Spaces | None = field(default=None, compare=False)
