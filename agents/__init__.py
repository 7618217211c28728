"""Policies, returns and losses, and the agent that is put together from them."""
