"""Turns SIGINT and SIGTERM into a request to save and stop."""

import signal
import time
from types import FrameType

ECHO_SECONDS = 1.0  # `timeout` and make pass one signal on twice


class Interruption:
    """`signal` is the first one received. A later SIGINT aborts at once."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._received = 0.0
        self._before = {number: signal.signal(number, self._note) for number in (signal.SIGINT, signal.SIGTERM)}

    def close(self) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _note(self, number: int, _frame: FrameType | None) -> None:
        if self.signal is None:
            self.signal, self._received = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() > self._received + ECHO_SECONDS:
            raise KeyboardInterrupt
