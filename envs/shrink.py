"""Shrinks a stream of grey screens by area averaging, redoing only the tiles that have changed."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np


class Shrinker:
    """A tile is the smallest block of pixels that maps onto whole output pixels: 5x40 onto 2x21 for most games."""

    def __init__(self, count: int, shape: Sequence[int], side: int) -> None:
        height, width = shape
        self._rows, self._columns = _area_weights(height, side), _area_weights(width, side).T.copy()
        self._grid = count, math.gcd(height, side), math.gcd(width, side)
        self._seen = np.zeros((count, height, width), np.uint8)
        self._small = np.zeros((count, side, side), np.uint8)

    def __call__(self, screens: np.ndarray) -> np.ndarray:
        """uint8 [count, height, width] to a new [count, side, side]."""
        count, down, _ = self._grid
        differs = screens.view(np.uint64) != self._seen.view(np.uint64)  # eight pixels at a time
        bands = reduce(np.logical_or, differs.reshape(count * down, -1, differs.shape[-1]).swapaxes(0, 1))
        where = np.nonzero(reduce(np.logical_or, np.moveaxis(bands.reshape(*self._grid, -1), -1, 0)))
        tiles = self._tiled(self._seen)[where] = self._tiled(screens)[where]
        self._tiled(self._small)[where] = np.rint(self._rows @ tiles.astype(np.float32) @ self._columns)
        return self._small.copy()

    def _tiled(self, images: np.ndarray) -> np.ndarray:
        """A view [count, tiles down, tiles across, tile height, tile width]."""
        count, down, across = self._grid
        return images.reshape(count, down, images.shape[1] // down, across, -1).swapaxes(2, 3)


def _area_weights(source: int, side: int) -> np.ndarray:
    """[outputs, inputs] along one side of a tile."""
    tiles = math.gcd(source, side)
    edges, pixels = np.linspace(0, source // tiles, side // tiles + 1)[:, None], np.arange(source // tiles)
    overlap = np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)
    return (overlap.clip(min=0) * side / source).astype(np.float32)
