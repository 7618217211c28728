"""Attributes that released classes had, as base classes for today's."""

from typing import Any


class OldSettings:
    @property
    def has_dictionaries(self: Any) -> bool:
        return self.learner.method == "episodic-control"


class OldAgent:
    @property
    def dictionaries(self: Any) -> Any:
        return self._modules.get("dictionaries")
