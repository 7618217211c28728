"""Policies, returns and losses, and the agent that is put together from them."""

from ..config import legacy as legacy
