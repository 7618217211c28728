"""The environment arguments of an Atari game."""

from typing import Annotated

from pydantic import Field

from .types import Count, Positive, Probability, Section


class AtariProtocol(Section):
    """The environment arguments that an Atari game takes, under ALE's names."""

    full_action_space: bool = True
    """Offer all 18 actions, and not only those that the game uses."""
    repeat_action_probability: Probability = 0.0
    """Sticky actions: the chance, in each frame, that the emulator repeats the last action and ignores the new one."""
    noop_max: Annotated[Count, Field(ge=0, le=1000)] = 30
    """An episode opens with a random number of idle frames, below this."""
    max_num_frames_per_episode: Annotated[Positive, Field(lt=2**31)] = 108_000
    """The frames after which an episode is cut off."""
