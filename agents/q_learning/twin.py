"""Agent57's two Q-networks, one for the extrinsic value and one for the intrinsic, behind the interface of one."""

import torch
from torch import Tensor, nn

from ...config.settings import Settings
from ...models.heads import Noise
from ...models.inputs import Inputs
from ...models.network import Context, Network
from ...models.qnetwork import QNetwork


class TwinHead(nn.ModuleDict):
    def __init__(self, extrinsic: nn.Module, intrinsic: nn.Module, actions: int) -> None:
        super().__init__({"extrinsic": extrinsic, "intrinsic": intrinsic})
        self._actions = actions

    def forward(self, x: Tensor, noise: Noise = None) -> Tensor:
        """[..., B, 2 * H] to [..., B, mixtures * 2 * actions]."""
        parts = (head(half, noise) for head, half in zip(self.values(), x.chunk(2, dim=-1), strict=True))
        return torch.cat([part.unflatten(-1, (-1, self._actions)) for part in parts], dim=-1).flatten(-2)


class TwinNetwork(Network):
    """Its state [B, 4, width] and its head's input are those of the two networks, side by side."""

    def __init__(self, inputs: Inputs, actions: int, settings: Settings) -> None:
        super().__init__()
        one_part = settings.model_copy(
            update={"mixtures": settings.mixtures.model_copy(update={"split_values": False})}
        )
        self.extrinsic, self.intrinsic = (QNetwork(inputs, actions, one_part) for _ in range(2))
        self.head = TwinHead(self.extrinsic.head, self.intrinsic.head, actions)
        del self.extrinsic.head, self.intrinsic.head

    def unroll(self, scaled: Tensor, context: Context, state: Tensor) -> tuple[Tensor, Tensor]:
        pairs = zip((self.extrinsic, self.intrinsic), state.chunk(2, dim=1), strict=True)
        hidden, states = zip(*(network.unroll(scaled, context, own) for network, own in pairs), strict=True)
        return torch.cat(hidden, dim=-1), torch.cat(states, dim=1)
