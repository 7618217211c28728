"""What the driver asks of the running roles, wherever they are."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from ..config.messages import LearnerState, Report
from ..config.settings import Settings
from ..envs.make import Probe
from ..replay.service import ReplayState, ReplayStats, Segment
from ..tracking.checkpoints import Checkpoint
from .weights import WeightChannel


@dataclass(frozen=True)
class Launch:
    """All that is needed to start the roles."""

    settings: Settings
    probe: Probe
    checkpoint: Checkpoint | None
    take_seeds: Callable[[int], np.ndarray]  # gives that many seeds which the run has never used
    channel: WeightChannel | None  # None leaves the choice to the roles

    @property
    def bonus_statistics(self) -> dict[str, float]:
        return self.checkpoint.progress.bonus_statistics if self.checkpoint else {}

    def take_seed(self) -> int:
        return int(self.take_seeds(1)[0])


@dataclass(frozen=True)
class Process:
    role: str
    pid: int
    node: str


@dataclass(frozen=True)
class Dashboard:
    url: str
    token_file: Path


class Roles(Protocol):
    dashboard: Dashboard | None

    def advance(self, steps_left: int, bonus_statistics: dict[str, float]) -> list[Report]:
        """Work for a short while, collecting little more than `steps_left` steps in all."""
        ...

    def drain(self) -> list[Report]:
        """Start nothing new, and finish what is under way."""
        ...

    def replay_stats(self) -> ReplayStats: ...

    def bottleneck(self) -> str:
        """`actors` or `learner`."""
        ...

    def processes(self) -> list[Process]: ...

    def snapshot(self, saved_sequences: int) -> tuple[LearnerState, ReplayState, Segment]: ...
