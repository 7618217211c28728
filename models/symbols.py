"""Embeddings of ids, of grids of them, and of text."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..config.spec import Block
from .inputs import BYTE

ROWS = 16_384  # in a table, for all its fields. A larger id is the sum of its digits' rows
MIN_ROWS = 256
WORD_ROWS = 1024
GAIN = 30.0  # a table is stored this much smaller, so that it learns as fast as the layers after it
ID_WIDTH = 16
MAX_CELL_WIDTH = 64
WORD_WIDTH = 32
TEXT_WIDTH = 3 * WORD_WIDTH
MATCHES = 8
QUERY_GAIN = 3.0
FIRST_SAY = 0.1  # the text's share in the first queries, which would otherwise hide the grid behind noise
KINDS = 1021  # a prime: cells are counted by their hash modulo this
RARE, COMMON = 2.0, 0.3  # the sizes of a cell that is the only one of its kind in its grid, and of one among many
WAVES = 8


def ids_of(block: Block, scaled: Tensor) -> Tensor:
    """A block's scaled bytes [n, size] to its int64 ids [n, count]."""
    digits = (scaled.detach() * BYTE).round().long().reshape(-1, math.prod(block.shape), block.digits)
    ids = digits[..., 0]
    for place in range(1, block.digits):
        ids = ids + digits[..., place] * 256**place
    return ids


class Table(nn.Module):
    """Maps ids [n, m * fields] to [n, m, width], summing each m's fields. Its size is bounded, whatever the `count`."""

    starts: Tensor

    def __init__(self, count: int, fields: int, width: int | None = None, rows: int = ROWS) -> None:
        super().__init__()
        self.width, self._base = width or ID_WIDTH, max(min(count, max(rows // fields, MIN_ROWS)), 2)
        self._fields = fields
        self._places = [self._base**place for place in range(64) if self._base**place < max(count, 2)]
        sizes = torch.tensor([min(self._base, -(-count // place)) for place in self._places]).repeat_interleave(fields)
        self.register_buffer("starts", (sizes.cumsum(0) - sizes)[:, None], persistent=False)
        # Flat, so that no optimiser takes it for a matrix.
        self.rows = nn.Parameter(torch.randn(int(sizes.sum()) * self.width) / (GAIN * math.sqrt(len(sizes))))

    def forward(self, ids: Tensor) -> Tensor:
        fields = ids.reshape(-1, self._fields).t()
        if len(self._places) > 1:
            fields = torch.cat([fields // place % self._base for place in self._places])
        # Unlike `embedding`'s, this backward pass sorts nothing.
        rows = self.rows.view(-1, self.width).index_select(0, (fields + self.starts).flatten())
        return rows.view(len(self.starts), len(ids), -1, self.width).sum(0) * GAIN


class Words(nn.Module):
    """Maps tokens [n, length] to [n, TEXT_WIDTH]: which words there are, where they stand, and which phrases occur."""

    waves: Tensor

    def __init__(self, block: Block, trims: bool) -> None:
        super().__init__()
        [length], self._trims = block.shape, trims
        self.table = Table(block.ids, 1, WORD_WIDTH, WORD_ROWS)
        self.phrases = nn.Linear(3 * WORD_WIDTH + 2 * WAVES, WORD_WIDTH)
        angles = torch.arange(length)[:, None] * 0.5 ** torch.arange(WAVES) * 2.0
        self.register_buffer("waves", math.sqrt(2) * torch.cat([angles.sin(), angles.cos()], dim=1), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        present = tokens > 0
        if self._trims and tokens.is_cpu:  # padding changes nothing, but a GPU would have to be asked how much there is
            longest = max(int(present.sum(1).max()), 1)
            tokens, present = tokens[:, :longest], present[:, :longest]
        present = present[..., None].float()
        words = self.table(tokens) * present
        padded = F.pad(words, (0, 0, 1, 1))
        places = self.waves[: tokens.shape[1]].expand(len(tokens), -1, -1)
        phrases = self.phrases(torch.cat([padded[:, :-2], words, padded[:, 2:], places], dim=2)).relu() * present
        placed = words * places.repeat(1, 1, WORD_WIDTH // (2 * WAVES))
        bags = torch.cat([words, placed], dim=2).sum(1) / present.sum(1).clamp(min=1).sqrt()
        return torch.cat([bags, phrases.amax(1)], dim=1)


class Grid(nn.Module):
    """Maps ids [n, H * W * C] to a flat image of the given `shape`.

    Rare cells stand out, as they would if whitened. With texts, each channel says how well a cell fits a query that is
    made from them. All cells share those, so a word's meaning is learned once, wherever its object stands.
    """

    salts: Tensor

    def __init__(self, block: Block, text_width: int) -> None:
        super().__init__()
        *sides, self._fields = block.shape
        width = min(ID_WIDTH * math.ceil(self._fields / 4), MAX_CELL_WIDTH)
        self.table = Table(block.ids, self._fields, width)
        self.register_buffer("salts", torch.tensor([pow(17, f, KINDS) for f in range(self._fields)]), persistent=False)
        self.queries = nn.Linear(text_width, width * MATCHES) if text_width else None
        if self.queries is not None:
            nn.init.normal_(self.queries.weight, std=FIRST_SAY / (QUERY_GAIN * math.sqrt(3 * text_width)))
            nn.init.normal_(self.queries.bias, std=width**-0.5)
        self.shape = (*sides, MATCHES if text_width else width)

    def forward(self, ids: Tensor, texts: list[Tensor]) -> Tensor:
        cells = self.table(ids) * self._sizes(ids.reshape(len(ids), -1, self._fields))[..., None]
        if self.queries is not None:
            cells = cells @ self.queries(QUERY_GAIN * torch.cat(texts, dim=1)).reshape(len(ids), -1, MATCHES)
        return cells.flatten(1)

    def _sizes(self, ids: Tensor) -> Tensor:
        kinds = (ids * self.salts).sum(2) % KINDS
        ones = torch.ones_like(kinds, dtype=torch.float32)
        alike = ones.new_zeros(len(kinds), KINDS).scatter_add(1, kinds, ones).gather(1, kinds)
        return (RARE * alike**-0.75).clamp(min=COMMON)
