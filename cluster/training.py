"""One invocation of training: checks everything, opens the run folder, starts the roles and drives them."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..config.resolve import resume
from ..config.settings import Settings
from ..envs.make import probe, protocol
from ..envs.seeds import env_seeds
from ..tracking.checkpoints import Checkpoints, Progress
from ..tracking.folder import RunFolder
from ..tracking.logs import Logs
from ..tracking.metrics import Tracker
from .driver import Driver
from .interruption import Interruption
from .machine import check_device, check_memory
from .roles import Launch, Roles
from .status import Status


@dataclass(frozen=True)
class Invocation:
    """The choices that belong to one call and not to the experiment."""

    run_dir: Path
    minutes: float | None = None
    serial: bool = False
    redis_url: str | None = None


def train(
    wanted: Settings,
    chosen: Sequence[str],
    invocation: Invocation,
    tell: Callable[[str], None],
    show: Callable[[Status], None],
) -> int | None:
    """Start or resume a run. `chosen` names the settings that the user gave. Returns the signal that stopped it."""
    started = time.monotonic()
    folder = RunFolder(invocation.run_dir)
    settings = _settle(folder, wanted, chosen)
    check_device(settings)
    probed = probe(settings)
    check_memory(settings, probed)
    with ExitStack() as stack:
        channel = None
        if invocation.redis_url is not None:
            from .redis_weights import RedisWeights

            channel = stack.enter_context(closing(RedisWeights(invocation.redis_url)))
        stack.enter_context(folder.locked())
        settings = _settle(folder, wanted, chosen)  # again, as another process may have begun a run meanwhile
        checkpoints = Checkpoints(folder.path)
        saved = checkpoints.latest(tell)
        progress = saved.progress if saved else Progress()
        if progress.frames >= settings.frames:
            tell(f"{folder.path} has already trained for {progress.frames:,} frames. Raise --frames to go on.")
            return None
        folder.record(settings, chosen, protocol(settings))
        beginning = f"Resuming at frame {progress.frames:,}" if saved else "Starting"
        tell(f"{beginning}: {settings.env}, agent {settings.agent}, size {settings.size}, in {folder.path}")
        if (warmup := settings.replay.warmup * probed.spec.frames_per_step) > settings.frames:
            tell(f"Nothing will be learned in {settings.frames:,} frames: replay.warmup takes {warmup:,}.")

        counters = progress.frames, progress.updates, progress.episodes, progress.seconds
        status = Status("starting", settings.frames, settings.replay.ratio, *counters)

        def publish(latest: Status) -> None:
            nonlocal status
            status = latest
            folder.write_status(status.as_dict())
            show(status)

        def end(state: str, error: str | None = None) -> None:
            gone = {"dashboard_url": None, "dashboard_token_file": None, "seconds_left": None}
            publish(replace(status, state=state, error=error, processes=[], **gone))

        def take_seeds(count: int) -> np.ndarray:
            return env_seeds(settings.seed, folder.take_seed_slots(count), count)

        publish(status)
        logs = stack.enter_context(closing(Logs(folder.path, progress.log_sizes, progress.frames)))
        tracker = Tracker(logs, progress, probed.spec.frames_per_step, started)
        deadline = None if invocation.minutes is None else started + invocation.minutes * 60
        interruption = stack.enter_context(closing(Interruption()))
        try:
            with _start_roles(Launch(settings, probed, saved, take_seeds, channel), serial=invocation.serial) as roles:
                if roles.dashboard:
                    tell(
                        f"Ray dashboard: {roles.dashboard.url} (log in with the token in {roles.dashboard.token_file})"
                    )
                driver = Driver(settings, probed.spec.frames_per_step, roles, tracker, checkpoints, deadline)
                status = driver.run(lambda: interruption.signal is not None, publish)
        except BaseException as error:
            with suppress(OSError):  # a full disk must not hide the first error
                end("failed", str(error) or type(error).__name__)
            raise
        end("finished" if interruption.signal is None else "stopped")
        return interruption.signal


def _settle(folder: RunFolder, wanted: Settings, chosen: Sequence[str]) -> Settings:
    if not folder.holds_run():
        folder.require_unused()
        return wanted
    return resume(folder.settings(), wanted, chosen, folder.manifest()["chosen"])


def _start_roles(launch: Launch, *, serial: bool) -> AbstractContextManager[Roles]:
    if serial:
        from .serial import SerialRoles

        return closing(SerialRoles(launch))
    return _ray_roles(launch)


@contextmanager
def _ray_roles(launch: Launch) -> Iterator[Roles]:
    from .local_ray import local_ray

    with local_ray() as dashboard:
        from .ray_roles import RayRoles

        yield RayRoles(launch, dashboard)
