"""What the Ray actors of all roles share."""

import gc
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import ray
from ray._private.worker import global_worker
from ray.core.generated import common_pb2

from ...roles import Process
from ..local import return_home

SLICE_SECONDS = 1.0
WAITING_SECONDS = SLICE_SECONDS / 2  # a role that idles for this much of a slice shows as waiting
FETCH_SHARE = 0.02  # of a player's time, at most; a crowded channel then costs fresh weights and not speed
GPUS = "CUDA_VISIBLE_DEVICES"


class Seat(NamedTuple):
    """Where a process computes."""

    node: str
    gpus: str | None  # that it may see, as Ray or the user has set them


@contextmanager
def loading() -> Iterator[None]:
    """Spares the garbage collector its searches through torch's modules, which cost a fifth of their import."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class Worker:
    """A role is built by the first call and not by the constructor, whose errors Ray would turn into text."""

    role: str

    def __init__(self) -> None:
        return_home()

    def __repr__(self) -> str:
        return self.role

    def process(self) -> Process:
        return Process(self.role, os.getpid(), socket.gethostname())

    def seat(self) -> Seat:
        return Seat(ray.get_runtime_context().get_node_id(), os.environ.get(GPUS))

    def endpoint(self) -> tuple[str, int]:
        """Where this process's own server listens. Ray tells that only as the address of an object's owner."""
        owner = global_worker.core_worker.get_owner_address(ray.put(None))  # pyright: ignore[reportAttributeAccessIssue]
        address = common_pb2.Address.FromString(owner)  # pyright: ignore[reportAttributeAccessIssue]
        return address.ip_address, address.port
