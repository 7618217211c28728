"""One invocation of training: checks everything, opens the run folder, and sees the job through."""

import errno
import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..config.device import choose_device
from ..config.errors import BadInput, RunFailure
from ..config.extras import require_extra
from ..config.resolve import edited_keys
from ..config.settings import NetworkSettings, Settings
from ..config.unread import warn_of_unread
from ..envs.make import Probe, probe, protocol
from ..envs.names import is_atari
from ..envs.summary import summary
from ..tracking.checkpoints import Checkpoints
from ..tracking.folder import LIVE_STATES, RunFolder
from ..tracking.relay import Relay
from ..tracking.services import SERVICES
from .job import Job
from .limits import cores
from .listeners import Callbacks, Listeners
from .machine import check_memory, check_scenes, check_weights
from .ray.address import HeadAddress, NoHead
from .ray.hosting import ray_roles
from .ray.user_code import user_modules
from .roles import Launch, Roles
from .startup.amendments import record_changes, resumed
from .startup.capacity import require_room
from .startup.parent import inheritance_due, require_parent, spaces_like
from .status import Status
from .supervision.child import Link, run_in_child
from .supervision.interruption import Interruption
from .supervision.restarts import Lost

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class Invocation:
    """The choices that belong to one call and not to the experiment."""

    run_dir: Path
    minutes: float | None = None
    serial: bool = False
    redis_url: str | None = None
    address: str | None = None  # of an existing Ray cluster's head
    init_from: Path | None = None
    init_checkpoint: int | str = "last"
    change: Mapping[str, Any] = field(default_factory=dict)  # flat settings
    callbacks: Callbacks = field(default_factory=Callbacks)


def train(
    wanted: Settings,
    chosen: Sequence[str],
    invocation: Invocation,
    tell: Callable[[str], None],
    show: Callable[[Status], None],
    warn: Callable[[str], None] | None = None,
) -> int | None:
    """Start or resume a run. `chosen` names the settings that the user gave. Returns the signal that stopped it.

    `warn` hears of settings that have no effect, and of a GPU that cannot be used. Without it, `tell` does.
    """
    started = time.monotonic()
    folder = RunFolder(invocation.run_dir)
    require_parent(folder, invocation.init_from, invocation.init_checkpoint)
    settings = settle(folder, wanted, chosen, invocation.change)
    atari = is_atari(settings.env)
    warn_of_unread(settings, [*edited_keys(wanted, chosen, atari=atari), *invocation.change], warn or tell, atari=atari)
    trackers = [name for name in SERVICES if getattr(settings.tracking, name)]
    for name in trackers:
        require_extra(name, f"tracking.{name}=true")
    head = None if invocation.address is None else HeadAddress.parse(invocation.address)
    if head and invocation.serial:
        raise BadInput("--serial runs without Ray, so it cannot use --address. Leave one out.")
    # A cluster's GPU may be on another node, and then only the learner can tell.
    device = None if head and settings.device != "cpu" else choose_device(settings.device)
    probed = try_out(settings)
    if invocation.init_from and probed.spaces and settings.spaces is None:
        spaces = spaces_like(invocation.init_from, settings, probed.spaces)
        probed = probed if spaces == probed.spaces else try_out(settings.with_spaces(spaces))
    settings = settings.with_spaces(settings.spaces or probed.spaces)
    check_memory(settings, probed)
    check_weights(settings, probed, redis=invocation.redis_url is not None)
    room = require_room(settings, probed, serial=invocation.serial, shared=head is not None)
    heirloom = inheritance_due(folder, invocation.init_from, invocation.init_checkpoint, settings, probed, tell)
    modules = user_modules(settings.env, *settings.own_parts, *settings.wrappers) if head else []
    with _room_explained(folder.path), ExitStack() as stack:
        channel = None
        if head:
            head.require()
        if invocation.redis_url is not None:
            from .weights.redis import RedisWeights

            channel = stack.enter_context(closing(RedisWeights(invocation.redis_url)))
        stack.enter_context(folder.locked())
        settings = settle(folder, wanted, chosen, invocation.change)  # again: another process may have begun a run
        settings = settings.with_spaces(settings.spaces or probed.spaces)
        checkpoints = Checkpoints(folder.path)
        deadline = None if invocation.minutes is None else started + invocation.minutes * 60
        before = folder.last_status()
        restarts = before.get("restarts", 0) + (before.get("state") in LIVE_STATES)
        job = Job(settings, probed, folder, checkpoints, checkpoints.latest(tell), channel, started, deadline, restarts)
        job.room, job.device = room, device
        if job.progress.frames >= settings.frames:
            # It may have been killed just after its last save, its status may be lost, or --frames may have fallen.
            finished = before.get("state") == "finished"
            folder.write_status(before if finished else replace(job.starting(), state="finished").as_dict())
            tell(f"{folder.path} has already trained for {job.progress.frames:,} frames. Raise --frames to go on.")
            if invocation.change:
                tell("Until then, --change changes nothing.")
            return None
        if folder.holds_run():
            record_changes(folder, checkpoints, settings, list(invocation.change), tell)
        folder.record(settings, chosen, protocol(settings), heirloom and heirloom.record)
        if heirloom and not job.saved:
            heirloom.save(checkpoints, settings)
            job.saved = checkpoints.previous
        folder.clear_requests()
        beginning = f"Resuming at frame {job.progress.frames:,}" if job.progress.frames else "Starting"
        what = f"{settings.env}, agent {settings.agent}, size {settings.size}, device {device or settings.device}"
        tell(f"{beginning}: {what}, in {folder.path}")
        if device and device.warning:
            (warn or tell)(device.warning)
        if settings.wrappers:
            tell(f"Wrappers: {', '.join(settings.wrappers)}")
        tell(summary(settings, probed.spec, probed.spaces))
        for note in probed.notes:
            tell(note)
        if (warmup := settings.replay.warmup * probed.spec.frames_per_step) > settings.frames:
            tell(f"Nothing will be learned in {settings.frames:,} frames: replay.warmup takes {warmup:,}.")
        if not (head or invocation.serial) and settings.actors > cores() + 1:
            tell(f"Warning: {settings.actors} actors is more than the cores ({cores()}), so they will share them.")
        if settings.actor.processes > 1 and not invocation.serial:
            (warn or tell)("Warning: only --serial reads actor.processes. On Ray, --actors uses more cores.")
        work = partial(job.drive, partial(_start_roles, serial=invocation.serial, head=head, modules=modules))
        work = work if invocation.serial else partial(_supervise, job, work, head)
        relays = [stack.enter_context(closing(Relay(name, folder, settings, tell))) for name in trackers]
        return _see_through(job, work, tell, show, Listeners(invocation.callbacks, relays))


def try_out(settings: Settings) -> Probe:
    """Run the user's own code for a moment: the environment, and any bonus, encoder or algorithm."""
    probed = probe(settings)
    check_scenes(settings, probed)
    if settings.bonus.own or settings.bonus.args:
        from ..memory.kinds import try_bonus

        try_bonus(settings, probed.spec, probed.observations)
    network = settings.network
    if ":" in settings.learner.method or network.encoder != NetworkSettings().encoder or network.encoder_args:
        from .startup.trial import try_agent

        try_agent(settings, probed)
    return probed


def settle(
    folder: RunFolder, wanted: Settings, chosen: Sequence[str], change: Mapping[str, Any] | None = None
) -> Settings:
    """The settings that training in `folder` would use. Refuses a folder that holds something else."""
    if not folder.holds_run():
        folder.require_unused()
        if change:
            raise BadInput(
                f"--change is for a run that has begun, and {folder.path} holds none. Use --set for a new one."
            )
        return wanted
    return resumed(folder, wanted, chosen, change or {})


def _see_through(
    job: Job,
    work: Callable[[Link], None],
    tell: Callable[[str], None],
    show: Callable[[Status], None],
    listeners: Listeners,
) -> int | None:
    """Do the work, with the folder's status kept true from its start to its end."""
    status = job.starting()

    def publish(latest: Status) -> None:
        nonlocal status
        status, job.restarts, job.frames_seen = latest, latest.restarts, latest.frames
        job.folder.write_status(status.as_dict())
        show(status)

    def end(state: str, error: str | None = None) -> None:
        gone = {"dashboard_url": None, "dashboard_token_file": None, "seconds_left": None}
        publish(replace(status, state=state, error=error, processes=[], **gone))

    with closing(Interruption()) as interruption:

        def stopping() -> bool:
            return interruption.signal is not None or listeners.stopping

        publish(status)
        try:
            work(Link(tell, publish, stopping, logged=lambda news: listeners.hear(*news)))
        except BaseException as error:
            with suppress(OSError):  # a full disk must not hide the first error
                end("failed", str(error) or type(error).__name__)
            raise
        end("stopped" if stopping() else "finished")
        if listeners.error:
            raise listeners.error
        return interruption.signal


def _supervise(job: Job, work: Callable[[Link], None], head: HeadAddress | None, link: Link) -> None:
    """Do the work in a child, and begin again from the last checkpoint whenever Ray is lost."""
    for attempt in itertools.count():
        try:
            return run_in_child(work, link)
        except Lost as loss:
            if isinstance(loss, NoHead) and not attempt:
                raise BadInput(f"{loss} Give the head's own port, not its dashboard's or Redis's.") from None
            if not job.fall_back(loss, link):
                return
        while head and not head.answers():
            link.show(job.starting())
            if job.over(link):
                if job.saved is None:
                    raise job.unsaved(Lost(f"The Ray head at {head} is away."))
                return


def _start_roles(
    launch: Launch, *, serial: bool, head: HeadAddress | None, modules: list[Path]
) -> AbstractContextManager[Roles]:
    if serial:
        from .serial import SerialRoles

        return closing(SerialRoles(launch))
    return ray_roles(head, modules, launch)


@contextmanager
def _room_explained(run: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise RunFailure(
            f"Cannot write in {run}: {error.strerror}. Earlier checkpoints are whole. "
            "Free some space, and the same command resumes."
        ) from error
