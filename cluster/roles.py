"""What the driver asks of the running roles, wherever they are."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..agents.exploration.bandit import Advice
from ..agents.messages import LearnerState, Report, Weights
from ..config.device import Device
from ..config.settings import Settings
from ..envs.make import Probe
from ..replay.service import ReplayState, ReplayStats, Segment
from ..tracking.checkpoints import Checkpoint
from .startup.capacity import UNMEASURED, Room
from .weights.channel import WeightChannel


@dataclass(frozen=True)
class Launch:
    """All that is needed to start the roles."""

    settings: Settings
    probe: Probe
    checkpoint: Checkpoint | None
    take_seeds: Callable[[int], np.ndarray]  # gives that many seeds which the run has never used
    channel: WeightChannel | None  # None leaves the choice to the roles
    tell: Callable[[str], None] = print
    restarted: Callable[[str], None] = print  # hears of each restart, with its cause
    stopping: Callable[[], bool] = lambda: False  # whether the run has been told to stop
    room: Room = UNMEASURED
    device: Device | None = None  # the learner's; None where a cluster has yet to place it

    @property
    def bonus_statistics(self) -> dict[str, float]:
        return self.checkpoint.progress.bonus_statistics if self.checkpoint else {}

    def take_seed(self) -> int:
        return int(self.take_seeds(1)[0])

    def evaluator_seeds(self) -> np.ndarray:
        """One for each episode of an evaluation. They take one slot, so that their number changes no other seed."""
        return np.random.default_rng(self.take_seed()).integers(2**31, size=self.settings.evaluator.episodes)


class Trial(NamedTuple):
    """What an evaluation plays with."""

    weights: Weights
    bonus_statistics: dict[str, float]
    advice: Advice | None


@dataclass(frozen=True)
class Process:
    role: str
    pid: int
    node: str
    name: str = ""
    local: bool = True  # on the driver's own node


@dataclass(frozen=True)
class Dashboard:
    url: str
    token_file: Path | None

    def __str__(self) -> str:
        token = f"the token in {self.token_file}" if self.token_file else "the cluster's token"
        return f"{self.url} (log in with {token})"


class Reached(NamedTuple):
    """The parts of a snapshot, with None for one whose process is lost."""

    learner: LearnerState | None
    replay: tuple[ReplayState, Segment] | None


class Roles(Protocol):
    dashboard: Dashboard | None
    concurrent: bool  # whether another thread may take a snapshot while the roles advance

    def advance(
        self, steps_left: int, bonus_statistics: dict[str, float], advice: Advice | None = None
    ) -> list[Report]:
        """Work for a short while, collecting little more than `steps_left` steps in all."""
        ...

    def weights(self) -> Future[Weights]:
        """The learner's, as a checkpoint would hold them."""
        ...

    def evaluate(self, trial: Trial, steps: int) -> list[Report]:
        """Let the evaluator go on with `trial`, or begin it, for up to `steps` steps. It waits for no other process."""
        ...

    def drain(self) -> list[Report]:
        """Start nothing new, and finish what is under way."""
        ...

    def replay_stats(self) -> ReplayStats: ...

    def bottleneck(self) -> str:
        """`actors` or `learner`."""
        ...

    def inference_batch(self) -> float | None:
        """The environments in one of the server's passes, lately. None where each actor makes its own."""
        ...

    def processes(self) -> list[Process]: ...

    def cores(self) -> int:
        """That actors can run on."""
        ...

    def room(self) -> int:
        """How many actors the memory holds."""
        ...

    def scale(self, actors: int) -> None:
        """Move towards this many actors. 0 leaves the count to the roles."""
        ...

    def rewind(self, checkpoint: Checkpoint | None) -> None:
        """Start the learner and replay again from a checkpoint, after a method has raised `Lost`."""
        ...

    def export(self, status: dict[str, Any], metrics: dict[str, float]) -> None:
        """Offer the latest figures to whatever monitors the roles."""
        ...

    def snapshot(self, saved_sequences: int) -> tuple[LearnerState, ReplayState, Segment]: ...

    def reach(self, saved_sequences: int) -> Reached:
        """As `snapshot`, but it never raises `Lost`."""
        ...
