"""The questions about an algorithm that settings, replay and the driver ask. None of them needs torch."""

import inspect
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from .parts import ALGORITHMS
from .spec import EnvSpec

if TYPE_CHECKING:
    from .settings import Section, Settings


class Unread(NamedTuple):
    """Settings that have no effect."""

    keys: str  # with spaces between, and * for any ending
    reason: str  # completes "..., because"


class Method:
    """The half of `agents.algorithm.Algorithm` that the lowest layers know."""

    preset: ClassVar[Mapping[str, Any] | str] = {}
    """Its agent's settings, as in docs/extending.md; or the name of a file beside it with a table for each agent."""
    sections: ClassVar[Mapping[str, type["Section"]]] = {}
    """Its own settings, by the name of their section."""
    changeable: ClassVar[tuple[str, ...]] = ()
    """The flat keys of those that `--change` may change in the middle of a run."""
    has_replay: ClassVar[bool] = True
    """Without one, actors send the learner gradients."""
    sees_every_sequence: ClassVar[bool] = False
    """Whether each batch also brings the sequences that are new since the last, as `Batch.fresh`."""
    sends_targets: ClassVar[bool] = False
    """Whether actors put a return for each trained step into the sequence, as `Batch.targets`."""

    def __init__(self, settings: "Settings") -> None:
        self.settings = settings

    @classmethod
    def agents(cls, name: str) -> dict[str, Any]:
        """The presets, by agent, that the algorithm with this `name` brings."""
        if isinstance(cls.preset, str):
            owner = next(each for each in cls.__mro__ if "preset" in vars(each))
            agents = tomllib.loads(Path(inspect.getfile(owner)).with_name(cls.preset).read_text("utf-8"))
            return agents if owner is cls else {name: {"like": next(iter(agents))}}
        return {name: cls.preset}

    def outputs(self, actions: int) -> int:
        """How many numbers the network's head gives for one observation."""
        return actions

    @property
    def servable(self) -> bool:
        """Whether a server can run its actors' forward passes."""
        return False

    def misfits(self) -> dict[str, object]:
        """Messages that name a fault in the settings and its fix, each with whether it applies."""
        return {}

    def unread(self) -> Iterator[Unread]:
        """The shared settings that it ignores, so that a user who sets one is told."""
        yield from ()

    def require_fit(self, spec: EnvSpec, limit: int, cause: str) -> None:
        """Raise `BadInput` if weights that grow would pass `limit` bytes. `cause` completes "... and {cause} 5 MB"."""


def own_sections(method: str = "") -> dict[str, type["Section"]]:
    """The sections of the built-in algorithms, and of the one named `method`."""
    names = filter(None, [*ALGORITHMS.names, method])
    return {name: section for each in names for name, section in ALGORITHMS.load(each).sections.items()}
