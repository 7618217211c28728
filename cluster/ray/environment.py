"""The surroundings that Ray's processes start in, so that they contact nothing and leave signals to the driver.

Ray reads several of these variables as it is imported, so they must be set before that.
"""

import os
import signal
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

REAL_HOME = "NGU_REAL_HOME"
OBJECT_STORE_BYTES = 1_000_000_000

ENVIRONMENT = {
    # On Linux too, this keeps 127.0.0.1 as given, and stops Ray from finding its address by a route to 8.8.8.8.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_worker_niceness": "0",  # at Ray's 15, any other busy program would starve the learner
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # a GPU that Ray has missed stays visible to torch
    "RAY_task_events_max_num_task_in_gcs": "10000",  # the head's record of past calls, at 3 kB each. Ray keeps 100,000
    # Each role sets torch's threads itself. These would start a pool for every core in every process.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def private_folder() -> str:
    return tempfile.mkdtemp(prefix="ngu-", dir="/tmp")  # short, because Ray makes sockets below it


def private_home() -> tuple[str, dict[str, str]]:
    """A new folder for a Ray head, and the variables that make it the head's home."""
    private = private_folder()
    # Unless its home holds this file, a Ray head asks cloud metadata services where it is.
    Path(private, "ray_bootstrap_config.yaml").write_text("{}\n")
    # PYTHONUSERBASE keeps packages from `pip install --user` in sight under the private home.
    return private, {"HOME": private, REAL_HOME: str(Path.home()), "PYTHONUSERBASE": site.getuserbase()}


@contextmanager
def sigterm_kept_for_driver() -> Iterator[None]:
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
def variables(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)
