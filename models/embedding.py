"""NGU's embedding of what the agent controls, trained by inverse dynamics."""

import torch
from torch import Tensor, nn

from ..config.settings import Settings
from .encoder import Encoder
from .inputs import Inputs


class InverseDynamics(nn.Module):
    """`embed` maps scaled observations [..., F] to embeddings [..., embedding_size]."""

    def __init__(self, inputs: Inputs, actions: int, settings: Settings) -> None:
        super().__init__()
        size, width = settings.bonus.embedding_size, settings.bonus.width
        self.embed = Encoder(inputs, settings.network, size)
        self.classify = nn.Sequential(nn.Linear(2 * size, width), nn.ReLU(), nn.Linear(width, actions))

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        """Logits [n, actions] for the action between scaled observations, each [n, F]."""
        return self.classify(torch.cat(self.embed(torch.stack([before, after])).unbind(), dim=-1))
