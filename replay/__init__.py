"""Sequences, priorities and the rate limiter."""
