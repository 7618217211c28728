"""One role on Ray, as the driver sees it: its process, its open calls, and why it failed."""

import math
import time
import uuid
from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import ray
from ray.exceptions import ActorDiedError, OutOfMemoryError, RayActorError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...agents.messages import Report
from ...config.errors import BadInput, RunFailure
from ..roles import Process
from ..supervision.restarts import Lost
from ..supervision.silence import Silence
from .membership import Membership
from .pulse import Pulse
from .workers.base import Worker

LOOK_SECONDS = 0.5
FETCH_SECONDS = 600  # for an answer that is ready on another node


class Call(NamedTuple):
    worker: Any
    steps: int = 0  # that it may collect


@dataclass(frozen=True)
class Nodes:
    """The cluster's live nodes, by id."""

    own: str
    cpus: dict[str, float]
    addresses: dict[str, str]
    memory: dict[str, float] = field(default_factory=dict)  # in bytes, that each had free when it joined

    @classmethod
    def of(cls, cluster: Membership) -> "Nodes":
        live = {node.node_id.hex(): node for node in cluster.nodes()}
        return cls(
            ray.get_runtime_context().get_node_id(),
            {name: node.resources_total.get("CPU", 0) for name, node in live.items()},
            {name: node.node_manager_address for name, node in live.items()},
            {name: node.resources_total.get("memory", 0) for name, node in live.items()},
        )


class Hosted:
    def __init__(self, worker: type[Worker], name: str, node: str | None, *arguments: Any, **options: Any) -> None:
        """Start `worker(*arguments)` on the node with that id, or wherever its options can be met."""
        self.name, self.node, self._role = name, node, worker.role
        self.handle = start(worker, name, node, *arguments, **options)
        self.calls: dict[Any, Call] = {}  # by reference, in order
        self.process: Process | None = None
        self.answered: float | None = None  # when it last did, or when it was last given work while it had none
        self.started, self.first_answered = time.monotonic(), math.inf
        self._naming, self._locating = self.handle.process.remote(), self.handle.endpoint.remote()
        self.unanswered = Silence()  # of its calls
        self._pulse = Pulse()
        self.waiting = False
        self._forgotten: set[Any] = set()

    @property
    def references(self) -> list[Any]:
        return [self._naming] * (self.process is None) + list(self.calls)

    def work(self, states: tuple[str, str], *arguments: Any, steps: int = 0) -> None:
        """Queue a slice of work. The dashboard shows it under the first state, or the second if the role is waiting."""
        if self.answered is not None and not self.calls:
            self.answered = time.monotonic()
        if not self.calls:
            self.unanswered.end()
        state = "starting" if self.answered is None else states[self.waiting]
        call = self.handle.work.options(name=f"{self._role}: {state}").remote(*arguments)
        self.calls[call] = Call(self.handle, steps)

    def collect(self, ready: Container[Any]) -> list[Report]:
        """The reports of the calls that are `ready`, in order."""
        if self.process is None and self._naming in ready:
            self.process = replace(get(self._naming, self.name), name=self.name)
        reports: list[Report] = []
        while self.calls and (call := next(iter(self.calls))) in ready:
            try:
                report = get(call, self.name)
            except (RunFailure, BadInput):
                if reports:  # they still count, and the next look meets the error again
                    break
                raise
            self.unanswered.end()
            self._pulse.end()
            del self.calls[call]
            self.answered, self.waiting = time.monotonic(), report.waiting
            self.first_answered = min(self.first_answered, self.answered)
            reports += [] if call in self._forgotten else [report]
        return reports

    def require_life(self, *, hurried: bool) -> None:
        """Raise `Lost` if its process has frozen, or never starts. One that waits for a free GPU may do so for ever."""
        pulse = self._pulse
        if pulse.endpoint is None and ray.wait([self._locating], timeout=0)[0]:
            pulse.endpoint = get(self._locating, self.name)
            pulse.end()
        if (pulse.endpoint or self.node) and pulse.has_stopped(hurried=hurried):
            fault = "been frozen for" if pulse.endpoint else "not started in"
            raise Lost(f"The process of {self.name} has {fault} {pulse.seconds:.0f} s.")

    def require_answer(self, silence: Silence, seconds: float, *, hurried: bool) -> None:
        """As `require_life`, and also if a call has had no answer for `seconds` of `silence`."""
        self.require_life(hurried=hurried)
        if self._pulse.endpoint and silence.exceeds(seconds, hurried=hurried):
            raise Lost(
                f"The process of {self.name} lives, but has answered nothing for {silence.seconds:.0f} s. "
                "If it is only slow, raise learner.timeout_seconds."
            )

    def ask(self, method: str, *arguments: Any, seconds: float, hurried: Callable[[], bool]) -> Any:
        """Call a method, and wait for up to `seconds` while the process lives."""
        call, silence = getattr(self.handle, method).remote(*arguments), Silence()
        while not ray.wait([call], timeout=LOOK_SECONDS, fetch_local=False)[0]:
            self.require_answer(silence, seconds, hurried=hurried())
        return self.answer(call)

    def answer(self, call: Any) -> Any:
        """Of a call that is ready."""
        self._pulse.end()
        return get(call, self.name)

    def forget_calls(self) -> None:
        """Leave out the reports of the calls that are under way."""
        self._forgotten = set(self.calls)

    def kill(self) -> None:
        """A frozen process cannot hear this, so its node sends it SIGKILL 5 s later."""
        ray.kill(self.handle)


def start(worker: type, name: str, node: str | None, *arguments: Any, **options: Any) -> Any:
    """A Ray actor. It reserves no CPU, so that no role can wait for ever for a free one."""
    if node is not None:
        options["scheduling_strategy"] = NodeAffinitySchedulingStrategy(node, soft=False)
    # A namespace of its own, since Ray frees the name of the role that it replaces only later.
    options |= {"name": name, "namespace": uuid.uuid4().hex, "num_cpus": 0}
    return ray.remote(worker).options(**options).remote(*arguments)


def get(reference: Any, name: str) -> Any:
    """`ray.get`. A role's own error is raised as a `RunFailure`, and the death of a process as `Lost`."""
    try:
        return ray.get(reference, timeout=FETCH_SECONDS)
    except RayError as error:
        cause = error
        while isinstance(cause, RayTaskError):
            cause = cause.cause
        if isinstance(cause, RunFailure | BadInput):
            raise cause from None
        if isinstance(cause, RayError):
            raise Lost(_loss(cause, name, own=cause is error)) from None
        raise RunFailure(f"A role failed.\n{error}") from None


def _loss(error: RayError, name: str, *, own: bool) -> str:
    """A role that meets the death of a process that is not its `own` has met replay's."""
    dead = name if own else "replay"
    if isinstance(error, OutOfMemoryError):
        return f"Ray ended the process of {dead}, as its node was out of memory. Lower --actors or replay.capacity."
    if isinstance(error, ActorDiedError) and error.actor_init_failed:
        return f"The process of {dead} could not start: {error}"
    if isinstance(error, RayActorError):
        return f"The process of {dead} has died."
    return f"Ray failed in a call to {name}: {error}"
