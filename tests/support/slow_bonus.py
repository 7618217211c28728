"""A bonus that makes one update last as long as a file says."""

import ctypes
from pathlib import Path

from torch import nn

from ngu.memory.bonus import Bonus


class Slow(Bonus):
    def __init__(self, inputs, actions, settings, ticket):
        super().__init__(inputs, actions, settings)
        self.network, self.ticket = nn.Linear(1, 1), Path(ticket)

    def loss(self, transitions):
        if self.ticket.exists():
            seconds = int(self.ticket.read_text())
            self.ticket.unlink()
            ctypes.PyDLL(None).sleep(seconds)  # it holds the interpreter's lock, so no thread of Python's can run
        return self.network.weight.square().sum(), {}
