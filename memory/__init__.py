"""Episodic memory and novelty bonuses."""
