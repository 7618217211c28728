"""What an actor and the inference server say to each other. None of it needs torch.

A request brings the recurrent state and the noise, and the reply takes the state back. So the server holds nothing of
any environment, and a request may be sent again, to any server.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Request(NamedTuple):
    """One step of an actor's N environments."""

    observation: np.ndarray  # [N, spec.size]
    rows: np.ndarray  # [N] of ROW
    mixture: np.ndarray  # [N], whose preferences are wanted
    state: np.ndarray  # [N, ...], before this step
    noise: list[np.ndarray]  # [N, ...] for each noisy layer of the head, or none to play without noise
    watch: bool = False  # asks for `Reply.fired`


class Reply(NamedTuple):
    outputs: np.ndarray  # [N, V * A]
    q: np.ndarray  # [N, A], as in a `Decision`
    state: np.ndarray  # [N, ...], after this step
    fired: dict[int, np.ndarray]  # by layer, the units that fired anywhere in the pass
    version: int | None = None  # of the weights, unless they are the actor's own


class Unanswered(Exception):
    """No reply has come yet. The step that raised this goes on where it was when it is taken again."""


Ask = Callable[[Request], Reply]
