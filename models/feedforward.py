"""DQN's network: no memory but the last few frames."""

import torch
from torch import Tensor

from ..config.settings import Settings
from .encoders.choice import make_encoder
from .heads import make_head
from .inputs import Inputs
from .network import Context, Network


class FeedForward(Network):
    """Its state is the frames before, [B, stack - 1, F]; an empty one stands for zeros."""

    def __init__(self, inputs: Inputs, actions: int, settings: Settings) -> None:
        super().__init__()
        network = settings.network
        self._frames = network.stack
        self.encoder = make_encoder(inputs, network, None, network.stack)
        self.head = make_head(self.encoder.outputs, actions, settings)

    def warm(self, scaled: Tensor, context: Context, state: Tensor) -> Tensor:
        """The final state of `unroll` alone."""
        return stack_frames(scaled, context.first, state, self._frames)[1]

    def unroll(self, scaled: Tensor, context: Context, state: Tensor) -> tuple[Tensor, Tensor]:
        """Observations [T, B, F] and a state to the head's input [T, B, H] and the final state."""
        stacked, state = stack_frames(scaled, context.first, state, self._frames)
        return self.encoder(stacked.flatten(2)), state


def stack_frames(frames: Tensor, first: Tensor, earlier: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each of frames [T, B, F] with those before it, [T, B, F, count], and the next call's `earlier` [B, count - 1, F].

    The oldest comes first. Frames from before an episode's `first` [T, B] read as zeros.
    """
    (steps, batch, size), past = frames.shape, count - 1
    frames = torch.cat([earlier.transpose(0, 1) if earlier.numel() else frames.new_zeros(past, batch, size), frames])
    episode = torch.cat([first.new_zeros(past, batch), first]).cumsum(0)[..., None]
    lags = [frames[t : t + steps] * (episode[t : t + steps] == episode[past:]) for t in range(count)]
    stacked = torch.stack(lags, dim=-1)
    return stacked, stacked[-1, :, :, 1:].transpose(1, 2)
