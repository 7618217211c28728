"""NGU's recurrent network, one for all mixtures."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..config.settings import Settings
from .encoders.choice import make_encoder
from .heads import make_head
from .inputs import Inputs
from .network import Context, Network, signed_log
from .recurrent import ResettingLSTM

MIN_ROUNDED_WIDTH = 256  # a narrower LSTM spends its time outside the matrix products


class QNetwork(Network):
    """An encoder, and an LSTM that also reads the last action, the last rewards and the mixture."""

    def __init__(self, inputs: Inputs, actions: int, settings: Settings) -> None:
        super().__init__()
        network = settings.network
        self._actions, self._skip = actions, network.skip_connection
        # Where each mixture has outputs of its own, the network need not be told which one is playing.
        self._mixtures = 0 if settings.mixtures.train_all else settings.mixtures.count
        self.encoder = make_encoder(inputs, network, network.width)
        dense = network.model_copy(update={"shortcuts": False})  # whenever the agent moves, all of that picture changes
        self.centred = make_encoder(inputs, dense, network.width) if settings.centres else None
        self.norm = nn.LayerNorm(network.width) if network.layer_norm else nn.Identity()
        joined = network.width + actions + 2 + self._mixtures
        self.lstm = ResettingLSTM(joined, network.width)
        self.lstm.shortcuts = network.shortcuts
        self._wide = network.shortcuts and network.width >= MIN_ROUNDED_WIDTH
        self.head = make_head(network.width + joined * self._skip, actions, settings)

    def unroll(self, scaled: Tensor, context: Context, state: Tensor) -> tuple[Tensor, Tensor]:
        """`Inputs.scale`'s [T, B, F] and a state [B, 2, width] to the head's input [T, B, H] and the final state."""
        rewards = torch.stack([context.reward, context.intrinsic], dim=-1)
        previous = torch.cat([F.one_hot(context.action, self._actions), signed_log(rewards)], dim=-1)
        parts = [self.norm(self._encode(scaled)).relu(), previous * ~context.first[..., None]]
        x = torch.cat([*parts, F.one_hot(context.mixture, self._mixtures)] if self._mixtures else parts, dim=-1)
        # A single step reads each weight for only a few rows, and rounding it would cost more than it saves.
        rounded = self.encoder.mixed_precision and self._wide and len(x) > 1
        with torch.autocast(x.device.type, torch.bfloat16, enabled=rounded):
            hidden, state = self.lstm(x, context.first, state)
        return (torch.cat([hidden, x], dim=-1) if self._skip else hidden), state

    def _encode(self, scaled: Tensor) -> Tensor:
        if self.centred is None:
            return self.encoder(scaled)
        screen, centred = scaled.chunk(2, dim=-1)
        return self.encoder(screen) + self.centred(centred)
