"""Running the roles, on Ray or in one process."""

from ..config import legacy as legacy
