"""Encoders that are built from an observation space, as a user's own are. `config/parts.py` names them."""
