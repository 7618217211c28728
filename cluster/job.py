"""A run while it is live: drives its roles, and takes them back to the last checkpoint when learning is lost."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field, replace

import numpy as np

from ..config.device import Device
from ..config.errors import NotFinite, RunFailure
from ..config.settings import Settings
from ..envs.make import Probe
from ..envs.seeds import env_seeds
from ..tracking.checkpoints import Checkpoint, Checkpoints, Progress
from ..tracking.folder import RunFolder
from ..tracking.health.evidence import Evidence
from ..tracking.kept import Kept
from ..tracking.logs import Logs
from ..tracking.metrics import Tracker
from .driver import Driver
from .judge import Judge
from .roles import Launch, Roles
from .startup.capacity import UNMEASURED, Room
from .status import Status
from .supervision.child import Link
from .supervision.rescue import rescue
from .supervision.restarts import MAX_DEATHS, Lost, RestartLimit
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
    room: Room = UNMEASURED
    frames_seen: int = 0  # in the latest status
    device: Device | None = None  # the learner's, once that is known

    @property
    def progress(self) -> Progress:
        return self.saved.progress if self.saved else Progress()

    def starting(self) -> Status:
        counters = self.progress.frames, self.progress.updates, self.progress.episodes, self.progress.seconds
        status = Status("starting", self.settings.frames, self.settings.replay_ratio, *counters)
        status = replace(status, env_errors=self.progress.env_errors)
        most = None if self.room.shared else self.room.actors
        return self._completed(replace(status, first_reward_frames=self.progress.first_reward_frames, max_actors=most))

    def _completed(self, status: Status) -> Status:
        room, status = self.room, replace(status, device=self.device and self.device.type)
        return replace(status, restarts=self.restarts, actor_bytes=room.actor_bytes, shared_cluster=room.shared)

    def over(self, link: Link) -> bool:
        return link.stopping() or (self.deadline is not None and time.monotonic() >= self.deadline)

    def drive(self, open_roles: OpenRoles, link: Link) -> None:
        """Train until the end. Raises `Lost` if the roles cannot be brought back where they are."""

        def restarted(cause: str) -> None:
            self.restarts += 1
            link.tell(cause)

        settings = self.settings.model_copy(update={"actors": self._actors()})
        launch = Launch(settings, self.probe, self.saved, self._take_seeds, self.channel, link.tell, restarted)
        with open_roles(replace(launch, stopping=link.stopping, room=self.room, device=self.device)) as roles:
            if roles.dashboard:
                link.tell(f"Ray dashboard: {roles.dashboard}")
            try:
                self._drive_through_losses(roles, link)
            except Exception as error:
                link.ending(error)
                raise
            link.ending(None)

    def _drive_through_losses(self, roles: Roles, link: Link) -> None:
        while True:
            try:
                return self._drive_from_checkpoint(roles, link)
            except Lost as loss:
                if not self.fall_back(loss, link):
                    return
                roles.rewind(self.saved)

    def fall_back(self, loss: Lost, link: Link) -> bool:
        """Go back to the last checkpoint. Returns whether the run is to go on; one that would end unsaved fails."""
        before, reached = self.progress.frames, self.frames_seen
        self.saved, self.since = self.checkpoints.latest(link.tell), time.monotonic()
        self.frames_seen = self.progress.frames
        link.show(self.starting())
        if self.over(link):
            if self.saved is None or reached > self.progress.frames:
                raise self.unsaved(loss)
            return False
        self._losses.spend("learning", str(loss), had_recovered=self.progress.frames > before)
        self.restarts += 1
        link.tell(f"{loss} The run goes back to {self._place()}.")
        link.show(self.starting())
        return True

    def unsaved(self, loss: Lost) -> RunFailure:
        return RunFailure(f"{loss} Nothing could be saved. The same command goes back to {self._place()}.")

    def _place(self) -> str:
        return f"its checkpoint at frame {self.progress.frames:,}" if self.saved else "its start"

    def _drive_from_checkpoint(self, roles: Roles, link: Link) -> None:
        frames_per_step, latest = self.probe.spec.frames_per_step, self.starting()

        def publish(status: Status) -> None:
            nonlocal latest
            self._hear_of(tracker.device, link)
            latest, self.frames_seen = self._completed(status), status.frames
            link.show(latest)

        def show(status: Status) -> None:
            publish(status)
            roles.export(latest.as_dict(), tracker.last_metrics)
            roles.scale(self._actors())

        with closing(Logs(self.folder.path, self.progress.log_sizes, self.progress.frames, link.logged)) as logs:
            atlas = self.saved and self.saved.atlas()
            tracker = Tracker(logs, self.progress, frames_per_step, self.since, self.settings, link.tell, atlas)
            tracker.evidence = Evidence(self.settings, self.folder.path)
            judge = Judge(self.settings, frames_per_step, roles, tracker, Kept(self.folder.path), link.tell)
            driver = Driver(self.settings, frames_per_step, roles, tracker, self.checkpoints, self.deadline, judge)
            try:
                publish(driver.run(link.stopping, show))
            except (NotFinite, OSError):  # a NaN is never saved, and a full disk takes nothing
                raise
            except Exception as error:
                if isinstance(error, Lost) and not self.over(link):
                    raise
                saved = rescue(self.settings, roles, tracker, self.checkpoints)
                self.saved = self.checkpoints.previous
                counters = ("frames", "updates", "episodes", "seconds", "env_errors")
                publish(replace(latest, **{name: getattr(self.progress, name) for name in counters}))
                if not isinstance(error, Lost):
                    link.tell(saved.words)
                    raise
                if not saved.learning:
                    raise RunFailure(f"{error} {saved.words}") from None
                link.tell(f"{error} {saved.words}")

    def _hear_of(self, device: Device | None, link: Link) -> None:
        """The learner's own word counts: on a cluster it may start, or start again, on any node."""
        if device and (self.device is None or device.type != self.device.type):
            self.device = device
            link.tell(device.warning or f"The learner's device is {device}.")
            if device.fault and self.settings.acts_centrally(gpu=False):
                link.tell("Without a GPU, a server for all the actors is slow. Add --set actor.inference=local.")

    def _actors(self) -> int:
        wanted = self.folder.requested_actors() or self.settings.actors
        return wanted if self.room.shared else min(wanted, self.room.actors)

    def _take_seeds(self, count: int) -> np.ndarray:
        return env_seeds(self.settings.seed, self.folder.take_seed_slots(count), count)
