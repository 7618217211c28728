"""One role on Ray, as the driver sees it: its process, its open calls, and why it failed."""

import math
import time
import uuid
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...agents.messages import Report
from ...config.errors import BadInput, RunFailure
from ..restarts import Lost
from ..roles import Process
from .membership import Membership
from .workers.base import Worker


class Call(NamedTuple):
    worker: Any
    steps: int = 0  # that it may collect


@dataclass(frozen=True)
class Nodes:
    """The cluster's live nodes, by id."""

    own: str
    cpus: dict[str, float]
    addresses: dict[str, str]

    @classmethod
    def of(cls, cluster: Membership) -> "Nodes":
        live = {node.node_id.hex(): node for node in cluster.nodes()}
        return cls(
            ray.get_runtime_context().get_node_id(),
            {name: node.resources_total.get("CPU", 0) for name, node in live.items()},
            {name: node.node_manager_address for name, node in live.items()},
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
        self._naming = self.handle.process.remote()
        self.waiting = False
        self._forgotten: set[Any] = set()

    @property
    def references(self) -> list[Any]:
        return [self._naming] * (self.process is None) + list(self.calls)

    def work(self, states: tuple[str, str], *arguments: Any, steps: int = 0) -> None:
        """Queue a slice of work. The dashboard shows it under the first state, or the second if the role is waiting."""
        if self.answered is not None and not self.calls:
            self.answered = time.monotonic()
        state = "starting" if self.answered is None else states[self.waiting]
        call = self.handle.work.options(name=f"{self._role}: {state}").remote(*arguments)
        self.calls[call] = Call(self.handle, steps)

    def collect(self, ready: Container[Any]) -> list[Report]:
        """The reports of the calls that are `ready`, in order."""
        if self.process is None and self._naming in ready:
            self.process = replace(get(self._naming, self.name), name=self.name)
        reports: list[Report] = []
        while self.calls and (call := next(iter(self.calls))) in ready:
            report = get(call, self.name)
            del self.calls[call]
            self.answered, self.waiting = time.monotonic(), report.waiting
            self.first_answered = min(self.first_answered, self.answered)
            reports += [] if call in self._forgotten else [report]
        return reports

    def forget_calls(self) -> None:
        """Leave out the reports of the calls that are under way."""
        self._forgotten = set(self.calls)

    def kill(self) -> None:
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
        return ray.get(reference)
    except RayError as error:
        cause = error
        while isinstance(cause, RayTaskError):
            cause = cause.cause
        if isinstance(cause, RunFailure | BadInput):
            raise cause from None
        if isinstance(cause, RayError):
            raise Lost(f"The process of {name if cause is error else 'replay'} has died.") from None
        raise RunFailure(f"A role failed.\n{error}") from None
