"""Networks."""

from ..config import legacy as legacy
