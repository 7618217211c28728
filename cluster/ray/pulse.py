"""Tells a frozen process of Ray's from a busy one.

Each has a gRPC server, whose own threads greet a new connection whatever Python is doing. A call could not ask this:
it would queue behind a long update, and a second concurrency group would take the role off its main thread.
"""

import socket
import threading
from contextlib import suppress

from ..supervision.silence import Silence

KNOCK_SECONDS = 3
HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


class Pulse(Silence):
    def __init__(self, endpoint: tuple[str, int] | None = None) -> None:
        """`endpoint` is the host and port of the server, and None until the process has started."""
        super().__init__()
        self.endpoint, self._knocking = endpoint, threading.Lock()

    def has_stopped(self, *, hurried: bool = False) -> bool:
        """It never waits, and is to be asked again and again."""
        if self.endpoint and self.is_suspect(hurried=hurried) and self._knocking.acquire(blocking=False):
            threading.Thread(target=self._knock, args=[self.endpoint], daemon=True).start()
        return self.means_frozen(started=self.endpoint is not None, hurried=hurried)

    def _knock(self, endpoint: tuple[str, int]) -> None:
        with suppress(OSError), socket.create_connection(endpoint, KNOCK_SECONDS) as connection:
            connection.sendall(HTTP2_PREFACE)
            with suppress(ConnectionResetError):  # a server that wants TLS hangs up, which is an answer too
                connection.recv(1024)
            self.end()
        self._knocking.release()
