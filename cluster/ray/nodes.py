"""The long-lived parts of a cluster: its head, and workers that offer their cores to whatever run comes."""

import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from ...config.errors import BadInput
from ..supervision.child import Link, run_in_child
from ..supervision.interruption import Interruption
from ..supervision.restarts import Lost
from .address import HeadAddress
from .environment import ENVIRONMENT, private_home, sigterm_kept_for_driver, variables
from .pulse import Pulse
from .reaper import reaping
from .remote import joined, start_node

POLL_SECONDS = 0.2
# A node that has not answered for about 15 s is given up. Ray's own settings take over a minute.
HEALTH_CHECKS = {
    "RAY_health_check_period_ms": "1000",
    "RAY_health_check_timeout_ms": "3000",
    "RAY_health_check_failure_threshold": "4",
}


def serve_head(
    head: HeadAddress,
    dashboard_host: str,
    dashboard_port: int,
    state: Path | None,
    tell: Callable[[str], None],
    *,
    ignore_sigterm: bool = False,
) -> None:
    """Run a head that offers no cores and contacts nothing, until a signal comes.

    With a `state` folder, the next head takes over this one's nodes and roles, and they work on meanwhile.
    """
    if not (os.environ.get("RAY_AUTH_TOKEN") or Path(os.environ.get("RAY_AUTH_TOKEN_PATH", "")).is_file()):
        raise BadInput(
            "A head needs a token, which every node then shares. "
            "Put a long random one in RAY_AUTH_TOKEN, or name its file in RAY_AUTH_TOKEN_PATH."
        )
    try:
        with socket.create_server((head.host, head.port)) as trial:
            ip = trial.getsockname()[0]
    except OSError as error:
        raise BadInput(f"Cannot listen at {head}: {error.strerror}. Give an address of this machine.") from None
    private, homes = private_home()
    environment = HEALTH_CHECKS | os.environ | ENVIRONMENT | homes | {"RAY_AUTH_MODE": "token"}
    if state:
        environment |= {"RAY_gcs_storage": "rocksdb", "RAY_gcs_storage_path": str(state.absolute())}
    with closing(Interruption()) as interruption, variables(environment), ExitStack() as stack:
        if ignore_sigterm:
            signal.signal(signal.SIGTERM, lambda *_: None)
        with sigterm_kept_for_driver():
            all_started = stack.enter_context(reaping(private))
            node = start_node(
                private,
                node_ip_address=ip,
                gcs_server_port=head.port,
                include_dashboard=True,
                dashboard_host=dashboard_host,
                dashboard_port=dashboard_port,
                num_cpus=0,
                num_gpus=0,
            )
        all_started()
        tell(f"Ray head: {ip}:{head.port}, with its dashboard on port {dashboard_port}")
        spared = ("dashboard",) if ignore_sigterm else ()  # it heeds SIGTERM whatever it inherits, and no save needs it
        _keep_up(node, lambda: interruption.signal is not None, Pulse((ip, head.port)), spared)


def serve_worker(head: HeadAddress, actors: int, tell: Callable[[str], None]) -> None:
    """Offer room for `actors`, joining again whenever the cluster is lost, until a signal comes."""
    with closing(Interruption()) as interruption:
        link = Link(tell, lambda _: None, lambda: interruption.signal is not None)
        tell(f"Waiting for the head at {head}")
        while interruption.signal is None:
            if head.answers():
                try:
                    run_in_child(partial(_offer, head, actors), link)
                except Lost as loss:
                    tell(f"{loss} Waiting for the head at {head}")
                    time.sleep(1)


def _offer(head: HeadAddress, actors: int, link: Link) -> None:
    with joined(head, actors) as node:
        from .membership import Membership

        link.tell(f"Joined as {node.node_ip_address}, with room for {actors} of a run's actors")
        with Membership(node.gcs_address).exit_when_lost(node.node_id):
            _keep_up(node, link.stopping)
        link.ending(None)


def _keep_up(node: Any, stopping: Callable[[], bool], head: Pulse | None = None, spared: tuple[str, ...] = ()) -> None:
    while not stopping():
        if head and head.has_stopped():
            raise Lost(f"Ray's gcs_server has been frozen for {head.seconds:.0f} s on this node.")
        if dead := [name for name, _ in node.dead_processes() if name not in spared]:
            raise Lost(f"Ray's {dead[0]} has ended on this node.")
        time.sleep(POLL_SECONDS)
