"""Whether the agent was in control of a step, or was only falling, flying or dead."""

import math

import torch
from torch import Tensor, nn

SIDE = 6  # pixels round the agent
WIDTH = 64


class Control(nn.Module):
    """Guesses the action from what changed round the agent.

    It must be trained on newly drawn random actions. Nothing before a step tells of those, so whatever it can tell
    is their effect. Foregrounds are [n, F], and `position` [n, 2] is the agent's in `before`.
    """

    offsets: Tensor

    def __init__(self, shape: tuple[int, int, int], actions: int) -> None:
        super().__init__()
        self._shape = shape
        self.register_buffer("offsets", torch.arange(SIDE) - SIDE // 2, persistent=False)
        self.guess = nn.Sequential(nn.Linear(2 * SIDE**2 * shape[2], WIDTH), nn.LeakyReLU(), nn.Linear(WIDTH, actions))

    def forward(self, before: Tensor, after: Tensor, position: Tensor) -> Tensor:
        """Log-probabilities [n, actions]."""
        height, width, _ = self._shape
        rows, columns = (position.round().long()[..., None] + self.offsets).unbind(1)
        each = torch.arange(len(position), device=position.device)[:, None, None]
        patch = each, rows.clamp(0, height - 1)[:, :, None], columns.clamp(0, width - 1)[:, None]
        then, now = (x.unflatten(1, self._shape)[patch].flatten(1) for x in (before, after))
        return self.guess(torch.cat([then, now - then], dim=1)).log_softmax(-1)


def information(log_probabilities: Tensor) -> Tensor:
    """How far guesses [n, actions] are from knowing nothing, in nats, [n]."""
    return (log_probabilities.exp() * log_probabilities).sum(-1) + math.log(log_probabilities.shape[-1])
