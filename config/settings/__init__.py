"""Every setting, with its type, range and description.

The defaults are the published NGU values; presets change them. A stored `config.toml` that lacks a setting
gets its default, so a new setting's default must keep the behaviour from before it existed. The text under a field is
its one description: `ngu config` and docs/settings.md both come from it.
"""

from .atari import AtariProtocol
from .exploration import BanditSettings, BonusSettings, ImitationSettings, MixtureSettings, NoiseSettings
from .learning import LearnerSettings, ReplaySettings
from .network import MIN_PICTURE_SIDE, NetworkSettings
from .roles import ActorSettings, EvaluatorSettings, TrackingSettings
from .run import MAX_ACTORS, Settings
from .types import Count, Discount, Positive, Probability, Section, Width

__all__ = [
    "MAX_ACTORS",
    "MIN_PICTURE_SIDE",
    "ActorSettings",
    "AtariProtocol",
    "BanditSettings",
    "BonusSettings",
    "Count",
    "Discount",
    "EvaluatorSettings",
    "ImitationSettings",
    "LearnerSettings",
    "MixtureSettings",
    "NetworkSettings",
    "NoiseSettings",
    "Positive",
    "Probability",
    "ReplaySettings",
    "Section",
    "Settings",
    "TrackingSettings",
    "Width",
]
