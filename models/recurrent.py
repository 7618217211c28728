"""An LSTM that can begin a new episode in any row at any step."""

import torch
from torch import Tensor, nn


class ResettingLSTM(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.width = width
        # Gate order: input, forget, output, candidate.
        self.from_input = nn.Linear(inputs, 4 * width)
        self.from_hidden = nn.Linear(width, 4 * width, bias=False)

    def forward(self, x: Tensor, first: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Unroll over x [T, B, inputs] from state [B, 2, width], zeroing it before each step with first [T, B].

        Returns the outputs [T, B, width] and the final state.
        """
        hidden, cell = state.unbind(1)
        recurrent = self.from_hidden.weight.t()
        outputs = []
        for driven, keep in zip(self.from_input(x).unbind(), (~first).to(x.dtype)[..., None].unbind(), strict=True):
            gates, candidate = torch.addmm(driven, hidden * keep, recurrent).split([3 * self.width, self.width], 1)
            write, forget, read = gates.sigmoid().chunk(3, dim=1)
            cell = torch.addcmul(forget * (cell * keep), write, candidate.tanh())
            hidden = read * cell.tanh()
            outputs.append(hidden)
        return torch.stack(outputs), torch.stack([hidden, cell], dim=1)
