"""Rewards too large to be learned from as they are."""

import math

from ..config.settings import Settings
from .names import is_atari

WARNED, REFUSED = 1e4, 1e8


def too_large(settings: Settings, reward: float, limit: float) -> str:
    """The advice, if a reward of this size would reach the networks as `limit` or more. Atari's are as published."""
    learner = settings.learner
    tamed = learner.reward_size or learner.reward_log or learner.clip_rewards
    if reward * learner.reward_factor < limit or tamed or is_atari(settings.env):
        return ""
    return (
        f"The environment's rewards reach {reward:.3g}, a scale at which {settings.agent} learns badly or not at all "
        f"while learner.reward_size is 0. Start the run with --set learner.reward_factor="
        f"{10.0 ** -round(math.log10(reward)):g}, which scales what it learns from and leaves the scores as they are."
    )
