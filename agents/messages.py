"""What the roles hand to each other and to the driver. None of it needs torch."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from ..config.device import Device


@dataclass(frozen=True)
class Weights:
    version: int  # the learner's update count
    blob: bytes  # safetensors


@dataclass(frozen=True)
class Gradients:
    """What an actor sends where there is no replay."""

    version: int  # of the weights that they were computed with
    blob: bytes  # safetensors


@dataclass(frozen=True)
class LearnerState:
    weights: Weights
    training: (
        bytes  # safetensors: the target network, the weights before averaging, the optimisers and the noise generator
    )


@dataclass(frozen=True)
class Episode:
    score: float
    length: int  # in steps
    mixture: int
    source: str  # actor, evaluator, or expedition for an actor's that is not played for its score
    info: dict[str, float]
    cut: bool = False  # by a frame cap or a time limit, before it had ended


def mean_info(episodes: Iterable[Episode]) -> dict[str, float]:
    values: dict[str, list[float]] = defaultdict(list)
    for episode in episodes:
        for key, value in episode.info.items():
            values[key].append(value)
    return {key: fmean(each) for key, each in values.items()}


@dataclass(frozen=True)
class LearnerReport:
    updates: int  # in all
    new_updates: int
    sums: dict[str, np.ndarray]  # over the new updates
    latest: dict[str, float]
    waiting: bool = False  # for the actors, for much of the time
    counts: dict[str, int] = field(default_factory=dict)  # of the updates in each sum; by default all the new ones
    busy_seconds: float = 0.0  # that the new updates took
    device: Device | None = None


@dataclass
class PlayReport:
    """What an actor or the evaluator has done since its last report."""

    steps: int = 0  # collected for training
    episodes: list[Episode] = field(default_factory=list)
    moments: dict[str, np.ndarray] = field(default_factory=dict)  # count, sum and sum of squares
    bonus_statistics: dict[str, float] = field(default_factory=dict)
    weights_version: int | None = None  # that an actor now plays with
    waiting: bool = False  # for the learner, for much of the time
    first_reward_step: int | None = None  # how many of `steps` it took to reach a positive reward
    env_errors: int = 0
    notes: dict[str, str] = field(default_factory=dict)  # for the user, who hears the first on each topic
    vitals: list[dict[str, float]] = field(default_factory=list)  # an actor's readings of its network
    largest_reward: float = 0.0  # whatever its sign, after `learner.reward_factor`
    evaluated_steps: int = 0
    verdict: list[Episode] | None = None  # all the episodes of an evaluation that has just ended
    abandoned: list[int] = field(default_factory=list)  # the places there of those that `evaluator.patience` ended
    moves: np.ndarray | None = None  # [n, 3], for the atlas
    wants_plan: bool = False


Report = LearnerReport | PlayReport
