"""The public Python names. docs/api.md shows each in use."""

from ..config.errors import BadInput, RunFailure
from ..experiments.evaluation.scoring import Scores
from ..models.noisy import NoisyLinear
from .bonus import NGUBonus
from .runs import (
    Evaluation,
    HealthWarning,
    LoggedEpisode,
    TrainedAgent,
    evaluate,
    evaluations,
    export,
    health,
    load,
    train,
)
from .studies import report, study
from .wrappers import NGUReward, VectorNGUReward

__all__ = [
    "BadInput",
    "Evaluation",
    "HealthWarning",
    "LoggedEpisode",
    "NGUBonus",
    "NGUReward",
    "NoisyLinear",
    "RunFailure",
    "Scores",
    "TrainedAgent",
    "VectorNGUReward",
    "evaluate",
    "evaluations",
    "export",
    "health",
    "load",
    "report",
    "study",
    "train",
]
