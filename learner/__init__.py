"""The update loop."""
