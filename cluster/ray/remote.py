"""Joins an existing Ray cluster as a node of it. As with `local_ray`, nothing may import Ray beforehand."""

import ipaddress
import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from ...config.errors import BadInput
from ..limits import free_memory
from ..roles import Dashboard
from ..supervision.child import Link, run_in_child
from ..supervision.restarts import Lost
from .address import HeadAddress, NoHead, own_ip
from .environment import ENVIRONMENT, OBJECT_STORE_BYTES, private_folder, sigterm_kept_for_driver, variables
from .reaper import reaping

ASK_SECONDS = 10
HEAD_START_SECONDS = 120
NODE_BYTES = 300_000_000  # for Ray's own processes


def start_node(folder: str, kind: Any = None, *, tied: bool = False, **parameters: Any) -> Any:
    """Start Ray's processes for one node, which is a head unless it is given a `gcs_address`.

    `ray start` would do the same, but takes longer, opens more ports and cannot join a head that is on loopback.
    If `tied`, the kernel ends those processes when the calling thread ends.
    """
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    common = {"temp_dir": folder, "object_store_memory": OBJECT_STORE_BYTES, "dashboard_agent_listen_port": 0}
    try:
        head = "gcs_address" not in parameters
        return (kind or Node)(RayParams(**common, **parameters), head=head, shutdown_at_exit=False, spawn_reaper=tied)
    except Exception as error:  # Ray raises plain exceptions here
        raise Lost(f"Ray could not start on this machine: {error}") from None


@contextmanager
def joined(head: HeadAddress, cpus: int) -> Iterator[Any]:
    """A running Ray node that offers `cpus`. Every port is a free one, so that nodes can share a machine."""
    with ExitStack() as stack:
        stack.enter_context(variables(ENVIRONMENT))
        from ray.exceptions import RayError

        head_ip = _head_ip(head)
        private = private_folder()
        with sigterm_kept_for_driver():
            all_started = stack.enter_context(reaping(private))
            node = start_node(
                private,
                gcs_address=f"{head_ip}:{head.port}",
                node_ip_address=own_ip(head_ip),
                num_cpus=cpus,
                memory=max(free_memory() - NODE_BYTES, 1),  # Ray's own figure misses the limits of a Slurm job
            )
            all_started()
        try:
            node.check_version_info()
        except RuntimeError as error:
            raise BadInput(f"{error}\nInstall the same versions of Ray and Python on every node.") from None
        try:
            yield node
        except (RayError, ConnectionError) as error:
            raise Lost(f"The cluster at {head} stopped answering: {error}") from None
        with suppress(RayError):  # so that nobody waits for this node
            node.get_gcs_client().drain_nodes([bytes.fromhex(node.node_id)], ASK_SECONDS)


@contextmanager
def remote_ray(head: HeadAddress, modules: list[Path]) -> Iterator[Dashboard | None]:
    """Connect this process through a node of its own. Workers get a copy of `modules`."""
    with joined(head, cpus=0) as node:
        import ray

        with sigterm_kept_for_driver():
            context = ray.init(
                address=node.gcs_address,
                logging_level=logging.ERROR,
                runtime_env={"py_modules": list(map(str, modules))} if modules else None,
                _node_ip_address=node.node_ip_address,
                _temp_dir=node.get_temp_dir_path(),
            )
        url = os.environ.get("NGU_DASHBOARD_URL") or (context.dashboard_url and f"http://{context.dashboard_url}")
        token_file = os.environ.get("RAY_AUTH_TOKEN_PATH")
        try:
            yield Dashboard(url, Path(token_file) if token_file else None) if url else None
        finally:
            ray.shutdown()


def _head_ip(head: HeadAddress) -> str:
    """The head's address. For a loopback one, that is the address by which the other nodes know it."""
    from ray.exceptions import AuthenticationError, RayError

    from .membership import Membership

    try:
        ip, cluster = socket.gethostbyname(head.host), Membership(str(head))
        nodes, deadline = cluster.nodes(), time.monotonic() + HEAD_START_SECONDS
        while ipaddress.ip_address(ip).is_loopback and not any(node.is_head_node for node in nodes):
            if time.monotonic() > deadline:
                raise Lost(f"The Ray head at {head} has not finished starting in {HEAD_START_SECONDS} s.")
            time.sleep(1)  # it is still starting
            nodes = cluster.nodes()
    except AuthenticationError:
        raise BadInput(
            f"The Ray head at {head} refused this machine's token. "
            "Put the cluster's token in RAY_AUTH_TOKEN, or name its file in RAY_AUTH_TOKEN_PATH."
        ) from None
    except (RayError, OSError) as error:
        raise NoHead(f"What listens at {head} does not answer as a Ray head.") from error
    return next((node.node_manager_address for node in nodes if node.is_head_node), ip)


def cluster_cores(head: HeadAddress) -> int:
    """What the cluster's nodes offer to actors. Ray is imported in a child, and not here."""

    def ask(link: Link) -> None:
        with variables(ENVIRONMENT):
            _head_ip(head)
            from .membership import Membership

            link.show(sum(node.resources_total.get("CPU", 0) for node in Membership(str(head)).nodes()))

    head.require()
    answers: list[float] = []
    run_in_child(ask, Link(print, answers.append, lambda: False))
    return int(answers[0])
