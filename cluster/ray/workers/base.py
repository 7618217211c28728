"""What the Ray actors of all roles share."""

import os
import socket
from typing import TYPE_CHECKING

from ...roles import Process
from ..local import return_home

if TYPE_CHECKING:
    pass

SLICE_SECONDS = 1.0
WAITING_SECONDS = SLICE_SECONDS / 2  # a role that idles for this much of a slice shows as waiting


class Worker:
    """A role is built by the first call and not by the constructor, whose errors Ray would turn into text."""

    role: str

    def __init__(self) -> None:
        return_home()

    def __repr__(self) -> str:
        return self.role

    def process(self) -> Process:
        return Process(self.role, os.getpid(), socket.gethostname())
