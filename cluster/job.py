"""A run while it is live: drives its roles, and takes them back to the last checkpoint when learning is lost."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field, replace

import numpy as np

from ..config.settings import Settings
from ..envs.make import Probe
from ..envs.seeds import env_seeds
from ..tracking.checkpoints import Checkpoint, Checkpoints, Progress
from ..tracking.folder import RunFolder
from ..tracking.logs import Logs
from ..tracking.metrics import Tracker
from .child import Link
from .driver import Driver
from .restarts import MAX_DEATHS, Lost, RestartLimit
from .roles import Launch, Roles
from .status import Status
from .weights.channel import WeightChannel

OpenRoles = Callable[[Launch], AbstractContextManager[Roles]]


@dataclass
class Job:
    """Times are by `time.monotonic`."""

    settings: Settings
    probe: Probe
    folder: RunFolder
    checkpoints: Checkpoints
    saved: Checkpoint | None
    channel: WeightChannel | None
    since: float  # when the run's clock left `saved`
    deadline: float | None
    restarts: int
    _losses: RestartLimit = field(default_factory=lambda: RestartLimit(MAX_DEATHS))

    @property
    def progress(self) -> Progress:
        return self.saved.progress if self.saved else Progress()

    def starting(self) -> Status:
        counters = self.progress.frames, self.progress.updates, self.progress.episodes, self.progress.seconds
        status = Status("starting", self.settings.frames, self.settings.replay_ratio, *counters)
        return replace(status, restarts=self.restarts, first_reward_frames=self.progress.first_reward_frames)

    def over(self, link: Link) -> bool:
        return link.stopping() or (self.deadline is not None and time.monotonic() >= self.deadline)

    def drive(self, open_roles: OpenRoles, link: Link) -> None:
        """Train until the end. Raises `Lost` if the roles cannot be brought back where they are."""

        def restarted(cause: str) -> None:
            self.restarts += 1
            link.tell(cause)

        settings = self.settings.model_copy(update={"actors": self._actors()})
        launch = Launch(settings, self.probe, self.saved, self._take_seeds, self.channel, link.tell, restarted)
        with open_roles(launch) as roles:
            if roles.dashboard:
                link.tell(f"Ray dashboard: {roles.dashboard}")
            while True:
                try:
                    return self._drive_from_checkpoint(roles, link)
                except Lost as loss:
                    if not self.fall_back(loss, link):
                        return
                    roles.rewind(self.saved)

    def fall_back(self, loss: Lost, link: Link) -> bool:
        """Go back to the last checkpoint. Returns whether the run is to go on from there."""
        before = self.progress.frames
        self.saved, self.since = self.checkpoints.latest(link.tell), time.monotonic()
        if goes_on := not self.over(link):
            self._losses.spend("learning", str(loss), had_recovered=self.progress.frames > before)
            self.restarts += 1
        place = f"its checkpoint at frame {self.progress.frames:,}" if self.saved else "its start"
        link.tell(f"{loss} The run goes back to {place}.")
        link.show(self.starting())
        return goes_on

    def _drive_from_checkpoint(self, roles: Roles, link: Link) -> None:
        frames_per_step = self.probe.spec.frames_per_step

        def show(status: Status) -> None:
            link.show(replace(status, restarts=self.restarts))
            roles.export(status.as_dict() | {"restarts": self.restarts}, tracker.last_metrics)
            roles.scale(self._actors())

        with closing(Logs(self.folder.path, self.progress.log_sizes, self.progress.frames)) as logs:
            tracker = Tracker(logs, self.progress, frames_per_step, self.since, self.settings)
            driver = Driver(self.settings, frames_per_step, roles, tracker, self.checkpoints, self.deadline)
            link.show(replace(driver.run(link.stopping, show), restarts=self.restarts))

    def _actors(self) -> int:
        return self.folder.requested_actors() or self.settings.actors

    def _take_seeds(self, count: int) -> np.ndarray:
        return env_seeds(self.settings.seed, self.folder.take_seed_slots(count), count)
