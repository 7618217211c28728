"""The run folder, checkpoints and metrics."""
