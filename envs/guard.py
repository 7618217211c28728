"""Turns whatever goes wrong inside an environment, a hang included, into an error that names it."""

import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from ..config.errors import BadInput, EnvFailure, RunFailure

START_FACTOR = 10  # building and first resetting environments may take this many times as long as a step


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise `TimeoutError` inside the block once it has run that long. Only the main thread can be interrupted."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def expire(_number: int, _frame: FrameType | None) -> None:
        raise TimeoutError(f"it hung for {seconds:g} s; if it is only slow, raise actor.timeout_seconds")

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
        place = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__][-1]
        raise EnvFailure(
            f"The environment failed in {place.name} ({place.filename}, line {place.lineno}): "
            f"{type(error).__name__}: {error}"
        ) from error
