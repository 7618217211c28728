"""What is done with runs."""

from ..config import legacy as legacy
