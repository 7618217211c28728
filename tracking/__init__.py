"""The run folder, checkpoints and metrics."""

from ..config import legacy as legacy
