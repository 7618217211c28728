"""A private Ray on this machine that listens on loopback and contacts nothing. Nothing may import Ray beforehand."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..roles import Dashboard
from .environment import ENVIRONMENT, REAL_HOME, private_home, sigterm_kept_for_driver, variables
from .reaper import reaping
from .remote import start_node


@contextmanager
def local_ray() -> Iterator[Dashboard]:
    private, homes = private_home()
    token, token_file = secrets.token_hex(32), Path(private, "token")
    token_file.write_text(token)
    with ExitStack() as stack:
        stack.enter_context(variables(ENVIRONMENT | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token}))
        import ray

        from .head import LocalHead

        logging.getLogger("ray").setLevel(logging.ERROR)

        with sigterm_kept_for_driver():
            all_started = stack.enter_context(reaping(private))
            stack.callback(ray.shutdown)
            with variables(homes):
                head = start_node(
                    private,
                    LocalHead,
                    tied=True,
                    node_ip_address="127.0.0.1",
                    no_monitor=True,  # the autoscaler
                    dashboard_host="127.0.0.1",
                    dashboard_port=0,  # any free one; runs that start together would race for a fixed one
                )
                ray.init(head.gcs_address, logging_level=logging.ERROR, _node_ip_address="127.0.0.1", _temp_dir=private)
            all_started()
        yield Dashboard(f"http://{head.webui_url}", token_file)


def return_home() -> None:
    """Give a worker, which inherits the private home, the user's own."""
    if REAL_HOME in os.environ:
        os.environ["HOME"] = os.environ[REAL_HOME]
