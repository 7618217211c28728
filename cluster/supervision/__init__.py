"""Signals, deadlines, restarts, and saving what is left after a fault."""
