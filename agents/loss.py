"""What an update does: the part that every algorithm's loss shares."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..models.network import Network
from .agent import Agent
from .batch import Batch

STATISTICS_STRIDE = 8  # neighbouring frames say little more about a pixel's mean


class Outcome(NamedTuple):
    loss: Tensor  # a scalar
    priorities: Tensor  # [B]
    logged: dict[str, Tensor]  # scalars for the metrics


class Loss:
    """An algorithm's part in the learner. With a replay it is called on batches; without one, `receive` is."""

    capturable = False  # as a CUDA graph
    target: Network | None = None  # a slow copy of the network, where it keeps one

    def __init__(self, agent: Agent, noise: torch.Generator) -> None:
        self._agent, self._noise = agent, noise
        self._burn_in = agent.settings.replay.burn_in

    def __call__(self, batch: Batch) -> Outcome:
        """The learner descends the gradient of the outcome's loss."""
        raise NotImplementedError

    def receive(self, blob: bytes) -> dict[str, Tensor]:
        """Put the gradients that an actor sent on the agent's weights. Returns scalars for the metrics."""
        raise NotImplementedError

    def after_update(self, updates: int) -> None:
        """Called once the optimisers have stepped, with the count of updates so far."""

    def optimisers(self) -> list[torch.optim.Optimizer]:
        """For the algorithm's `stores`. The learner has its own for the network and the bonus."""
        return []

    def saved(self) -> dict[str, nn.Module]:
        """What a checkpoint keeps beside the agent, by name."""
        return {}

    def unroll(self, network: Network, scaled: Tensor, batch: Batch) -> Tensor:
        """As the function `unroll`, with the run's burn-in."""
        return unroll(network, scaled, batch, self._burn_in)


def unroll(network: Network, scaled: Tensor, batch: Batch, burn_in: int) -> Tensor:
    """The head's input [length + 1, B, H] from scaled observations [rows, B, F]. Burn-in passes on no gradient."""
    state, burn, rest = batch.state, slice(burn_in), slice(burn_in, None)
    if burn_in:
        with torch.no_grad():
            state = network.warm(scaled[burn], batch.rows.during(burn).context, state)
    return network.unroll(scaled[rest], batch.rows.during(rest).context, state)[0]
