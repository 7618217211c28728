"""An LSTM that can begin a new episode in any row at any step."""

from typing import Any

import torch
from torch import Tensor, nn

from .products import Linear, is_rounded, linear


class ResettingLSTM(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.shortcuts = False
        # Gate order: input, forget, output, candidate.
        self.from_input = Linear(inputs, 4 * width)
        self.from_hidden = nn.Linear(width, 4 * width, bias=False)

    def forward(self, x: Tensor, first: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Unroll over x [T, B, inputs] from state [B, 2, width], zeroing it before each step with first [T, B].

        Returns the outputs [T, B, width] and the final state. Under autocast, only the matrix products are rounded.
        """
        driven, recurrent = self.from_input(x), self.from_hidden.weight.t()
        recurrent = recurrent if is_rounded(recurrent) else recurrent.to(driven.dtype)
        keeps = (~first).to(state.dtype)[..., None]
        unroll: Any = _UnrollByHand.apply if self.shortcuts and torch.is_grad_enabled() else _unroll
        with torch.autocast(x.device.type, enabled=False):
            hidden, cells = unroll(driven, recurrent, keeps, state)
        return hidden, torch.stack([hidden[-1], cells[-1]], dim=1)


def _unroll(
    driven: Tensor, recurrent: Tensor, keeps: Tensor, state: Tensor, kept: list | None = None
) -> tuple[Tensor, Tensor]:
    """The hidden and cell values [T, B, width]. Each step's gates go into `kept`."""
    hidden, cell = state.unbind(1)
    width, hiddens, cells = len(recurrent), [], []
    for step, keep in zip(driven.unbind(), keeps.unbind(), strict=True):
        if is_rounded(recurrent):
            summed = linear(hidden * keep, recurrent.t()) + step
        else:
            summed = torch.addmm(step, (hidden * keep).to(recurrent.dtype), recurrent).to(state.dtype)
        gates, candidate = summed[:, : 3 * width].sigmoid(), summed[:, 3 * width :].tanh()
        write, forget, read = gates.chunk(3, dim=1)
        cell = torch.addcmul(forget * (cell * keep), write, candidate)
        hidden = read * cell.tanh()
        hiddens.append(hidden)
        cells.append(cell)
        if kept is not None:
            kept.append((gates, candidate))
    return torch.stack(hiddens), torch.stack(cells)


class _UnrollByHand(torch.autograd.Function):
    """`_unroll`, with a backward pass that does for all steps at once whatever need not be done in order."""

    @staticmethod
    def forward(context: Any, driven: Tensor, recurrent: Tensor, keeps: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        kept: list[tuple[Tensor, Tensor]] = []
        hidden, cells = _unroll(driven, recurrent, keeps, state, kept)
        context.save_for_backward(recurrent, keeps, state, hidden, cells, *map(torch.stack, zip(*kept, strict=True)))
        return hidden, cells

    @staticmethod
    def backward(context: Any, by_hidden: Tensor, by_cell: Tensor) -> tuple[Tensor | None, ...]:  # pyright: ignore[reportIncompatibleMethodOverride]
        recurrent, keeps, state, hidden, cells, gates, candidate = context.saved_tensors
        (write, forget, read), squashed = gates.chunk(3, dim=-1), cells.tanh()
        hidden_before, cells_before = (
            torch.cat([start[None], values[:-1]]).mul_(keeps)
            for start, values in zip(state.unbind(1), (hidden, cells), strict=True)
        )
        # [T, B, 4, width]: the slope of the cell in each gate's input; for the output gate, that of the hidden value.
        slopes = torch.stack([candidate, cells_before, squashed, write * (1 - candidate.square())], dim=2)
        slopes[:, :, :3] *= (gates * (1 - gates)).unflatten(-1, (3, -1))
        through, carried = read * (1 - squashed.square()), forget * keeps
        later_hidden = later_cell = torch.zeros_like(hidden[0])
        backwards = recurrent.contiguous() if is_rounded(recurrent) else recurrent
        for t in reversed(range(len(hidden))):
            to_hidden = by_hidden[t] + later_hidden
            to_cell = torch.addcmul(by_cell[t] + later_cell, to_hidden, through[t])
            by_gates = slopes[t].mul_(torch.stack([to_cell, to_cell, to_hidden, to_cell], dim=1)).flatten(1)
            later_hidden, later_cell = linear(by_gates.to(recurrent.dtype), backwards) * keeps[t], to_cell * carried[t]
        by_driven = slopes.flatten(2).to(recurrent.dtype)
        by_recurrent = by_driven.flatten(0, 1).t() @ hidden_before.flatten(0, 1).to(recurrent.dtype)
        return by_driven, by_recurrent.t(), None, torch.stack([later_hidden, later_cell], dim=1)
