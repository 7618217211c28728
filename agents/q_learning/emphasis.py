"""Replay's emphasis on the scenes that are rare and dangerous. Unlike a priority, the loss does not correct for it."""

from torch import Tensor

from ...memory.places.bonus import PlacesBonus
from ..agent import Agent
from ..batch import Batch


def emphasis(agent: Agent, features: Tensor) -> Tensor:
    """The factors [B] of the priorities of sequences that end at features [B, F]."""
    assert isinstance(agent.bonus, PlacesBonus)
    return agent.bonus.hazard(features).clamp(1, agent.settings.replay.emphasis)


def emphasised_weights(agent: Agent, batch: Batch, factors: Tensor) -> Tensor:
    """The batch's importance weights [B], as they would be without these factors [B]. A route's has none in it."""
    s = agent.settings.replay
    weights = batch.weights * factors ** (s.priority_exponent * s.importance_exponent)
    return weights if batch.marks is None else batch.weights.where(batch.marks.any(0), weights)
