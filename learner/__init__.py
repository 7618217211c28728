"""The update loop."""

from ..config import legacy as legacy
