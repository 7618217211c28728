"""Notices when this machine is no longer part of its Ray cluster."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ray._raylet import GcsClient, NodeID  # pyright: ignore[reportAttributeAccessIssue]
from ray.exceptions import RayError

ASK_SECONDS = 4
MAX_MISSES = 4


@contextmanager
def exit_when_lost(address: str, node_id: str) -> Iterator[None]:
    """End this process once the head at `address` has gone, has been replaced, or has given the node up.

    Raising would not do, since a call into Ray may by then be waiting for good.
    """
    client, done = GcsClient(address=address), threading.Event()

    def watch() -> None:
        misses = 0
        while not done.wait(1):
            if misses >= MAX_MISSES:
                os._exit(1)
            try:
                misses = 0 if client.check_alive([NodeID.from_hex(node_id)], ASK_SECONDS)[0] else MAX_MISSES
            except RayError:
                misses += 1

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
