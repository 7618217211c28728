"""Where a Ray head listens."""

import socket
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

from ...config.errors import BadInput
from ..supervision.restarts import Lost

DEFAULT_PORT = 6379
TRY_SECONDS = 1.0
FIRST_TRIES = 10


class NoHead(Lost):
    """Something listens at the address, but does not answer as a Ray head."""


@dataclass(frozen=True)
class HeadAddress:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "HeadAddress":
        try:
            parts = urlsplit(f"//{text.strip()}")
            if not parts.hostname or parts.path or parts.hostname in ("auto", "local"):
                raise ValueError(text)
            parts.hostname.encode("idna")
            return cls(parts.hostname, parts.port or DEFAULT_PORT)
        except ValueError:
            raise BadInput(
                f"{text} is not the address of a Ray head. Give HOST:PORT, as `ray start --head` prints it."
            ) from None

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    def answers(self) -> bool:
        """A no takes about `TRY_SECONDS`, so that callers may ask in a loop."""
        try:
            socket.create_connection((self.host, self.port), TRY_SECONDS).close()
        except OSError as error:
            time.sleep(0 if isinstance(error, TimeoutError) else TRY_SECONDS)
            return False
        return True

    def require(self) -> None:
        if not any(self.answers() for _ in range(FIRST_TRIES)):
            raise BadInput(f"No Ray head answers at {self}. Check the address, or start one there with `ngu head`.")


def own_ip(towards: str) -> str:
    """This machine's address as that host would see it. Nothing is sent."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as route:
        route.connect((towards, DEFAULT_PORT))
        return route.getsockname()[0]
