"""Sequences, priorities and the rate limiter."""

from ..config import legacy as legacy
