"""A stored run's settings, for those who only read about the run."""

from collections.abc import Iterator

from ..method import own_sections
from .run import Settings


class Outline(Settings):
    """They do without the module of the user's own algorithm, whose sections stay plain tables."""

    _has_replay: bool = True

    def _check_own_sections(self) -> None:
        given = self.model_extra
        assert given is not None
        given |= {name: section.model_validate(given.get(name, {})) for name, section in own_sections().items()}

    def _misfits(self) -> Iterator[tuple[str, object]]:
        yield from ()

    @property
    def has_replay(self) -> bool:
        return self._has_replay

    def recorded(self, *, has_replay: bool) -> "Outline":
        """With the one answer of the algorithm's that a reader needs."""
        self._has_replay = has_replay
        return self
