"""Convolutions that compute only what changed since the frame before.

Most of a game's screen stays as it was, and an output whose whole patch is unchanged is unchanged too. So the results
are those of the dense convolutions, up to rounding. Images are [..., height, width, channels], and each
convolution is unpadded and followed by a ReLU.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

Windows = tuple[tuple[int, int], ...]  # each layer's kernel and stride

# Past this share of the dense multiplications, gathering patches costs more than it saves.
MAX_SHARE = 0.6
# Torch compiles a bfloat16 product for each new shape, which takes ten times as long as running it. So rows are padded.
ROW_STEP = 64


class Outputs(NamedTuple):
    """Some of a layer's output positions."""

    shape: tuple[int, ...]  # of all of them: [frames, h, w]
    flat: np.ndarray  # [n]
    where: tuple[np.ndarray, ...]  # the same, as frames, rows and columns

    @classmethod
    def of(cls, mask: np.ndarray) -> "Outputs":
        flat = np.flatnonzero(mask)
        return cls(mask.shape, flat, np.unravel_index(flat, mask.shape))

    def padded(self) -> "Outputs":
        """With the last one repeated, up to a multiple of `ROW_STEP`."""
        picked = np.arange(math.ceil(len(self.flat) / ROW_STEP) * ROW_STEP).clip(max=len(self.flat) - 1)
        return Outputs(self.shape, self.flat[picked], tuple(axis[picked] for axis in self.where))


def changed_outputs(changed: np.ndarray, windows: Windows) -> list[Outputs]:
    """For each layer, the outputs whose patch holds one of the `changed` values [frames, H, W, C]."""
    changed, found = np.asarray(changed.any(-1)) if changed.shape[-1] > 1 else changed[..., 0], []
    for kernel, stride in windows:
        for _ in range(2):  # down, and after a swap of the axes across
            span = changed.shape[1] - kernel + 1
            reached = changed[:, 0:span:stride].copy()
            for offset in range(1, kernel):
                reached |= changed[:, offset : offset + span : stride]
            changed = reached.swapaxes(1, 2).copy()
        found.append(Outputs.of(changed))
    return found


@lru_cache(maxsize=2)
def _shared_outputs(bits: bytes, shape: tuple[int, ...], windows: Windows) -> list[Outputs]:
    """An agent's encoders see the same pixels change, so the first to ask works for all."""
    changed = np.unpackbits(np.frombuffer(bits, np.uint8), count=math.prod(shape)).view(bool)
    return [outputs.padded() for outputs in changed_outputs(changed.reshape(shape), windows)]


def convolve_sequences(images: Tensor, layers: Sequence[nn.Conv2d]) -> Tensor | None:
    """Images [T, B, H, W, C] to [T * B, h * w * c], with gradients for the layers. None if too much changes."""
    (steps, batch), values = images.shape[:2], images.flatten(0, 1).numpy()
    changed = np.ones(values.shape, bool)
    np.not_equal(values[batch:], values[:-batch], out=changed[batch:])
    plan = changed_outputs(changed, _windows(layers))
    if not _pays(plan, layers):
        return None
    # After each layer, `table` [n, c] holds its distinct outputs, and `values` each position's row of it.
    table = None
    for new, layer in zip(plan, layers, strict=True):
        patches = torch.from_numpy(_patches(values, layer, new))
        inputs = patches if table is None else table.index_select(0, patches.flatten()).view(len(patches), -1)
        table = F.linear(inputs, _matrix(layer), layer.bias).relu_()
        values = np.zeros((*new.shape, 1), np.int64)
        values.ravel()[new.flat] = np.arange(len(new.flat))
        for before, now in pairwise(values.reshape(steps, -1)):  # rows are numbered in the order of time
            np.maximum(before, now, out=now)
    assert table is not None
    return table.index_select(0, torch.from_numpy(values).flatten()).view(steps * batch, -1)


class Stream:
    """Frozen layers on one batch of frames after another. It keeps the last batch's outputs and mends them."""

    def __init__(self, layers: Sequence[nn.Conv2d], dtype: torch.dtype) -> None:
        self._layers, self._windows, self._dtype = layers, _windows(layers), dtype
        self._weights = [(cast(Tensor, c.bias).to(dtype), _matrix(c).t().to(dtype).contiguous()) for c in layers]
        self._last = np.empty(0)
        self._outputs: list[Tensor] = []  # each [N, h, w, c]

    def __call__(self, images: Tensor) -> Tensor | None:
        """Images [N, H, W, C] to [N, h * w * c], which the next call overwrites. None if too much has changed."""
        values, last = images.numpy().copy(), self._last
        self._last = values
        plan = self._plan(values != last) if values.shape == last.shape else None
        if plan is None or not _pays(plan, self._layers):
            self._outputs = []
            return None
        if not self._outputs:
            plan = self._plan(np.ones(values.shape, bool))
            shapes = ((*new.shape, layer.out_channels) for new, layer in zip(plan, self._layers, strict=True))
            self._outputs = [torch.empty(shape, dtype=self._dtype) for shape in shapes]
        values = _bits(images.to(self._dtype))
        for new, layer, (bias, matrix), output in zip(plan, self._layers, self._weights, self._outputs, strict=True):
            patches = torch.from_numpy(_patches(values, layer, new)).view(self._dtype)
            fresh = torch.addmm(bias, patches, matrix).relu_()
            output.flatten(0, 2).index_copy_(0, torch.from_numpy(new.flat), fresh)
            values = _bits(output)
        return self._outputs[-1].flatten(1)

    def _plan(self, changed: np.ndarray) -> list[Outputs]:
        return _shared_outputs(np.packbits(changed).tobytes(), changed.shape, self._windows)


def _bits(values: Tensor) -> np.ndarray:
    """The same memory as integers, since NumPy has no bfloat16."""
    return values.view(torch.int16 if values.itemsize == 2 else torch.int32).numpy()


def _pays(plan: list[Outputs], layers: Sequence[nn.Conv2d]) -> bool:
    pairs = zip(plan, layers, strict=True)
    return sum((MAX_SHARE * math.prod(new.shape) - len(new.flat)) * layer.weight.numel() for new, layer in pairs) > 0


def _patches(values: np.ndarray, layer: nn.Conv2d, outputs: Outputs) -> np.ndarray:
    """The patches [n, kernel * kernel * C] of values [frames, H, W, C] under the n `outputs`."""
    kernel, stride = layer.kernel_size[0], layer.stride[0]
    values = np.ascontiguousarray(values)
    height, width, channels = values.shape[1:]
    across = channels * values.itemsize
    strides = height * width * across, stride * width * across, stride * across, width * across
    # Each row of a patch is one opaque item, which NumPy copies many times faster than its numbers.
    rows = np.ndarray((*outputs.shape, kernel), f"V{kernel * across}", values, 0, strides)
    return rows[outputs.where].view(values.dtype).reshape(len(outputs.flat), kernel * kernel * channels)


def _windows(layers: Sequence[nn.Conv2d]) -> Windows:
    return tuple((layer.kernel_size[0], layer.stride[0]) for layer in layers)


def _matrix(layer: nn.Conv2d) -> Tensor:
    return layer.weight.permute(0, 2, 3, 1).flatten(1)
