"""What policies and losses ask of an agent's network."""

from typing import NamedTuple

from torch import Tensor, nn


class Context(NamedTuple):
    """What the network reads beside each observation. All are [T, B]."""

    first: Tensor  # the observation opens an episode
    action: Tensor  # the action that led to it
    reward: Tensor  # the extrinsic reward for arriving
    intrinsic: Tensor  # the intrinsic reward for arriving
    mixture: Tensor


def signed_log(reward: Tensor) -> Tensor:
    """sign(r) log(1 + |r|), for rewards r of any shape."""
    return reward.abs().log1p().copysign(reward)


class Network(nn.Module):
    """A trunk without noise, so that one `unroll` serves any number of calls to `head(hidden, noise)`."""

    head: nn.Module

    def unroll(self, scaled: Tensor, context: Context, state: Tensor) -> tuple[Tensor, Tensor]:
        """Observations [T, B, F] and a state [B, ...] to the head's input [T, B, H] and the final state."""
        raise NotImplementedError

    def warm(self, scaled: Tensor, context: Context, state: Tensor) -> Tensor:
        """The final state of `unroll` alone."""
        return self.unroll(scaled, context, state)[1]
