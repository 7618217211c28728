"""Episodic memory and novelty bonuses."""

from ..config import legacy as legacy
