"""Atari scores that outgrow their counters.

ALE pays the change in a score that it reads from the RAM, so a counter that rolls over pays nearly its whole range
as a loss. ALE itself corrects only Asteroids, Galaxian and Space Invaders, and pays no loss in a few other games.
"""

from typing import Any

import gymnasium
from ale_py.env import AtariEnv

USUAL_RANGE = 1_000_000  # six digits. No game takes half of it away in earnest
RANGES = {
    **dict.fromkeys(("frogger", "keystone_kapers", "king_kong", "tutankham"), 10_000),
    **dict.fromkeys(("carnival", "mr_do", "turmoil"), 100_000),
    "wizard_of_wor": 200_000,
    "solaris": 10_000_000,
    "atlantis": 100_000_000,
}
# These fill a full counter with symbols, which ALE reads as a gain of 222,222 or more.
ENDS_IN_SYMBOLS = ("hero", "kung_fu_master")
SYMBOLS_GAIN = 200_000


def true_reward(rom: str, reward: float) -> float:
    """The points that were really won when ALE paid `reward`."""
    if rom in ENDS_IN_SYMBOLS and reward > SYMBOLS_GAIN:
        return 0.0
    span = RANGES.get(rom, USUAL_RANGE)
    return reward + span if reward < -span / 2 else reward


def mend_rewards(env: gymnasium.Env) -> None:
    """If `env` is ALE's own, correct it at the source: a user's wrappers may clip or scale what it pays."""
    if not isinstance(game := env.unwrapped, AtariEnv):
        return
    plain_step = game.step

    def step(action: Any) -> Any:
        observation, reward, *rest = plain_step(action)
        return observation, true_reward(game._game, reward), *rest

    game.step = step
