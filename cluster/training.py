"""One invocation of training: checks everything, opens the run folder, and sees the job through."""

import errno
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..config.errors import BadInput, RunFailure
from ..config.resolve import resume
from ..config.settings import NetworkSettings, Settings
from ..envs.make import Probe, probe, protocol
from ..tracking.checkpoints import Checkpoints
from ..tracking.folder import LIVE_STATES, RunFolder
from .child import Link, run_in_child
from .interruption import Interruption
from .job import Job
from .machine import check_device, check_memory, check_scenes, check_weights
from .ray.address import HeadAddress, NoHead
from .ray.user_code import user_modules
from .restarts import Lost
from .roles import Launch, Roles
from .status import Status

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class Invocation:
    """The choices that belong to one call and not to the experiment."""

    run_dir: Path
    minutes: float | None = None
    serial: bool = False
    redis_url: str | None = None
    address: str | None = None  # of an existing Ray cluster's head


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
    settings = settle(folder, wanted, chosen)
    head = None if invocation.address is None else HeadAddress.parse(invocation.address)
    if head and invocation.serial:
        raise BadInput("--serial runs without Ray, so it cannot use --address. Leave one out.")
    if not head:  # a cluster's GPU may be on another node
        check_device(settings)
    probed = try_out(settings)
    check_memory(settings, probed)
    check_weights(settings, probed, redis=invocation.redis_url is not None)
    modules = user_modules(settings.env, *settings.own_parts) if head else []
    with _room_explained(folder.path), ExitStack() as stack:
        channel = None
        if head:
            head.require()
        if invocation.redis_url is not None:
            from .weights.redis import RedisWeights

            channel = stack.enter_context(closing(RedisWeights(invocation.redis_url)))
        stack.enter_context(folder.locked())
        settings = settle(folder, wanted, chosen)  # again, as another process may have begun a run meanwhile
        settings = settings.with_spaces(settings.spaces or probed.spaces)
        checkpoints = Checkpoints(folder.path)
        deadline = None if invocation.minutes is None else started + invocation.minutes * 60
        before = folder.last_status()
        restarts = before.get("restarts", 0) + (before.get("state") in LIVE_STATES)
        job = Job(settings, probed, folder, checkpoints, checkpoints.latest(tell), channel, started, deadline, restarts)
        if job.progress.frames >= settings.frames:
            if before.get("state") != "finished":  # it was killed just after its last save, or --frames has fallen
                folder.write_status(replace(job.starting(), state="finished").as_dict())
            tell(f"{folder.path} has already trained for {job.progress.frames:,} frames. Raise --frames to go on.")
            return None
        folder.record(settings, chosen, protocol(settings))
        folder.clear_requests()
        beginning = f"Resuming at frame {job.progress.frames:,}" if job.saved else "Starting"
        tell(f"{beginning}: {settings.env}, agent {settings.agent}, size {settings.size}, in {folder.path}")
        for note in probed.notes:
            tell(note)
        if (warmup := settings.replay.warmup * probed.spec.frames_per_step) > settings.frames:
            tell(f"Nothing will be learned in {settings.frames:,} frames: replay.warmup takes {warmup:,}.")
        work = partial(job.drive, partial(_start_roles, serial=invocation.serial, head=head, modules=modules))
        return _see_through(job, work if invocation.serial else partial(_supervise, job, work, head), tell, show)


def try_out(settings: Settings) -> Probe:
    """Run the user's own code for a moment: the environment, and any bonus, encoder or algorithm."""
    probed = probe(settings)
    check_scenes(settings, probed)
    if settings.bonus.own or settings.bonus.args:
        from ..memory.kinds import try_bonus

        try_bonus(settings, probed.spec, probed.observations)
    network = settings.network
    if ":" in settings.learner.method or network.encoder != NetworkSettings().encoder or network.encoder_args:
        from .trial import try_agent

        try_agent(settings, probed)
    return probed


def settle(folder: RunFolder, wanted: Settings, chosen: Sequence[str]) -> Settings:
    """The settings that training in `folder` would use. Refuses a folder that holds something else."""
    if not folder.holds_run():
        folder.require_unused()
        return wanted
    return resume(folder.settings(), wanted, chosen, folder.manifest()["chosen"])


def _see_through(
    job: Job, work: Callable[[Link], None], tell: Callable[[str], None], show: Callable[[Status], None]
) -> int | None:
    """Do the work, with the folder's status kept true from its start to its end."""
    status = job.starting()

    def publish(latest: Status) -> None:
        nonlocal status
        status, job.restarts = latest, latest.restarts
        job.folder.write_status(status.as_dict())
        show(status)

    def end(state: str, error: str | None = None) -> None:
        gone = {"dashboard_url": None, "dashboard_token_file": None, "seconds_left": None}
        publish(replace(status, state=state, error=error, processes=[], **gone))

    with closing(Interruption()) as interruption:
        publish(status)
        try:
            work(Link(tell, publish, lambda: interruption.signal is not None))
        except BaseException as error:
            with suppress(OSError):  # a full disk must not hide the first error
                end("failed", str(error) or type(error).__name__)
            raise
        end("finished" if interruption.signal is None else "stopped")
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
                return


def _start_roles(
    launch: Launch, *, serial: bool, head: HeadAddress | None, modules: list[Path]
) -> AbstractContextManager[Roles]:
    if serial:
        from .serial import SerialRoles

        return closing(SerialRoles(launch))
    return _ray_roles(head, modules, launch)


@contextmanager
def _ray_roles(head: HeadAddress | None, modules: list[Path], launch: Launch) -> Iterator[Roles]:
    from .ray.local import local_ray
    from .ray.remote import remote_ray

    with remote_ray(head, modules) if head else local_ray() as dashboard:
        import ray

        from .ray.membership import Membership
        from .ray.roles import RayRoles

        context = ray.get_runtime_context()
        with Membership(str(context.gcs_address)).exit_when_lost(context.get_node_id()):
            yield RayRoles(launch, dashboard, shared=head is not None)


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
