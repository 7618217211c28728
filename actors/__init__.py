"""The actor and evaluator loops."""

from ..config import legacy as legacy
