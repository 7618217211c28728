"""Turns whatever goes wrong inside an environment, a hang included, into an error that names it."""

import re
import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from ..config.errors import BadInput, EnvFailure, RunFailure
from .old_gym import refuse_old_gym

START_FACTOR = 10  # building and first resetting environments may take this many times as long as a step
HEADING = "Traceback (most recent call last):"
# The frames between here and a user's own code.
_PLUMBING = re.compile(
    re.escape(str(Path(__file__).parents[1]))
    + r"[\\/](envs|actors)[\\/]|.*[\\/](contextlib\.py|gymnasium[\\/](core\.py|wrappers|vector|envs[\\/]registration))"
)


class Hung(TimeoutError):
    """Raised by `time_limit`, and by no environment."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise `TimeoutError` inside the block once it has run that long. Only the main thread can be interrupted."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def expire(_number: int, _frame: FrameType | None) -> None:
        raise Hung(f"it hung for {seconds:g} s; if it is only slow, raise actor.timeout_seconds")

    handler = signal.signal(signal.SIGALRM, expire)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)


@contextmanager
def guarded(seconds: float) -> Iterator[None]:
    """Run an environment's code under a time limit, and raise its errors as `EnvFailure`."""
    try:
        with time_limit(seconds):
            yield
    except (BadInput, RunFailure):
        raise
    except (Exception, SystemExit) as error:  # a user's environment may raise anything
        refuse_old_gym(error)
        raise EnvFailure(explain(error)) from error


def explain(error: BaseException) -> str:
    """Where an environment failed, and the traceback from its own code on."""
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in report.stack if frame.filename != __file__]
    own = next((index for index, frame in enumerate(frames) if not _PLUMBING.match(frame.filename)), len(frames) - 1)
    report.stack = traceback.StackSummary.from_list(frames[own:])
    place = f" in {frames[-1].name} ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"The environment failed{place}: {type(error).__name__}: {error}\n{''.join(report.format()).rstrip()}"
