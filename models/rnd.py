"""Random network distillation (Burda et al., arXiv 1810.12894)."""

from torch import Tensor, nn

from ..config.settings import Settings
from .encoder import Encoder
from .inputs import Inputs
from .moments import RunningMoments


class RND(nn.Module):
    def __init__(self, inputs: Inputs, settings: Settings) -> None:
        super().__init__()
        self.width = settings.bonus.width
        self.predictor = Encoder(inputs, settings.network, settings.bonus.width)
        self.target = Encoder(inputs, settings.network, settings.bonus.width).requires_grad_(False)
        for layer in self.target.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                # Torch's default shrinks the signal at each layer, until the biases are all there is to predict.
                nn.init.kaiming_normal_(layer.weight)
        self.errors = RunningMoments((), settings.bonus.error_horizon)

    def forward(self, whitened: Tensor) -> Tensor:
        """The squared prediction error [n] of observations [n, F]."""
        return (self.predictor(whitened) - self.target(whitened)).square().sum(-1)

    def standardise(self, error: Tensor) -> Tensor:
        """Errors in deviations from their running mean; 0 until the learner has seen some."""
        return self.errors.standardise(error)
