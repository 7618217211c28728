"""Sequences, priorities, the rate limiter and the best episodes."""

from ..config import legacy as legacy
