"""Which nodes a Ray cluster has, and whether this machine is still one of them."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ray._raylet import GcsClient, NodeID  # pyright: ignore[reportAttributeAccessIssue]
from ray.exceptions import RayError

from .pulse import Pulse

ASK_SECONDS = 4
MAX_MISSES = 6  # a replaced head refuses at once; one that is away has about 30 s to come back


class Membership:
    """Asks the head at `address`. Unlike `ray.nodes`, it raises when the head is gone, and does not abort."""

    def __init__(self, address: str) -> None:
        self._client = GcsClient(address=address)

    def nodes(self) -> list[Any]:
        """The live nodes, as Ray's `GcsNodeInfo`."""
        everything = self._client.get_all_node_info(timeout=ASK_SECONDS).values()
        return [node for node in everything if node.state == node.ALIVE]

    @contextmanager
    def exit_when_lost(self, node_id: str, hurried: Callable[[], bool] = lambda: False) -> Iterator[None]:
        """End this process once the head has gone, has been replaced, or has given that node up, or the node freezes.

        Raising would not do, since a call into Ray may by then be waiting for good.
        """
        done = threading.Event()
        own = next((node for node in self.nodes() if node.node_id.hex() == node_id), None)
        raylet = Pulse(own and (own.node_manager_address, own.node_manager_port))

        def watch() -> None:
            misses = 0
            while not done.wait(0.5):
                if misses >= MAX_MISSES or raylet.has_stopped(hurried=hurried()):
                    os._exit(1)
                try:
                    misses = 0 if self._client.check_alive([NodeID.from_hex(node_id)], ASK_SECONDS)[0] else MAX_MISSES
                except RayError:
                    misses += 1

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            done.set()
