"""A private Ray on this machine that listens on loopback and contacts nothing.

Ray reads several of these variables as it is imported, so nothing may import it before `local_ray` runs.
"""

import logging
import os
import secrets
import signal
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .reaper import reaping
from .roles import Dashboard

REAL_HOME = "NGU_REAL_HOME"
OBJECT_STORE_BYTES = 1_000_000_000

ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this is what keeps Ray on 127.0.0.1
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_worker_niceness": "0",  # at Ray's 15, any other busy program would starve the learner
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # a GPU that Ray has missed stays visible to torch
    # Each role sets torch's threads itself. These would start a pool for every core in every process.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


@contextmanager
def local_ray() -> Iterator[Dashboard]:
    private = tempfile.mkdtemp(prefix="ngu-", dir="/tmp")  # short, because Ray makes sockets below it
    token, token_file = secrets.token_hex(32), Path(private, "token")
    token_file.write_text(token)
    # Unless its home holds this file, a Ray head asks cloud metadata services where it is.
    Path(private, "ray_bootstrap_config.yaml").write_text("{}\n")
    # PYTHONUSERBASE keeps packages from `pip install --user` in sight under the private home.
    homes = {"HOME": private, REAL_HOME: str(Path.home()), "PYTHONUSERBASE": site.getuserbase()}
    with ExitStack() as stack:
        stack.enter_context(_variables(ENVIRONMENT | {"RAY_AUTH_TOKEN": token}))
        import ray

        with _sigterm_kept_for_driver():
            all_started = stack.enter_context(reaping(private))
            stack.callback(ray.shutdown)
            with _variables(homes):
                context = ray.init(
                    address="local",
                    dashboard_host="127.0.0.1",
                    dashboard_port=0,  # any free one; runs that start together would race for a fixed one
                    object_store_memory=OBJECT_STORE_BYTES,
                    logging_level=logging.ERROR,
                    _node_ip_address="127.0.0.1",
                    _temp_dir=private,
                )
            all_started()
        yield Dashboard(f"http://{context.dashboard_url}", token_file)


def return_home() -> None:
    """Give a worker, which inherits the private home, the user's own."""
    if REAL_HOME in os.environ:
        os.environ["HOME"] = os.environ[REAL_HOME]


@contextmanager
def _sigterm_kept_for_driver() -> Iterator[None]:
    """Processes started here never see SIGTERM, and the driver keeps its own handler.

    `timeout`, systemd and Slurm signal every process of a job, and the roles must live until the driver has saved.
    """
    handler = signal.getsignal(signal.SIGTERM)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextmanager
def _variables(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)
