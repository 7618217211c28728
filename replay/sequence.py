"""The stored form of experience.

A sequence is a fixed number of consecutive rows from one environment, and runs on across episode ends, so
none is padded and no episode is too short. Each row describes an arrival at an observation. Rows t and t + 1
form a transition unless row t is `last`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import zstandard

from ..config.settings import Settings
from ..config.spec import EnvSpec
from .routes import Route

ROW = np.dtype(
    [
        ("reward", np.float32),  # extrinsic, for arriving here
        ("intrinsic", np.float32),  # for arriving here
        ("probability", np.float32),  # with which the actor chose `action`
        ("action", np.int16),  # that led here
        ("mixture", np.uint8),
        ("first", np.bool_),
        ("last", np.bool_),
        ("terminal", np.bool_),
    ],
    align=True,
)


@dataclass(frozen=True)
class Parcel:
    """Compressed sequences on their way from an actor to replay."""

    blobs: list[bytes]
    priorities: np.ndarray  # [len(blobs)], before the priority exponent
    routes: list[Route] = field(default_factory=list)  # that may be among the run's best


class SequenceCodec:
    """Sequences as NumPy records, and as one zstd frame each. One thread may use a codec at a time.

    A record holds `observation` [rows, spec.size], `rows` [rows] of `ROW`, and `state` [2, width], the
    recurrent state before row 0, which is empty without an LSTM. Where actors send targets it also holds `target`
    [replay.length], the return from each trained row on.
    """

    def __init__(self, settings: Settings, spec: EnvSpec) -> None:
        rows = settings.replay.rows
        self.dtype = np.dtype(
            [
                ("observation", spec.dtype, (rows, spec.size)),
                ("rows", ROW, (rows,)),
                ("state", np.float16, settings.network.state_shape),
                *[("target", np.float32, (settings.replay.length,))] * settings.algorithm.sends_targets,
            ],
            align=True,
        )
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._decompressor = zstandard.ZstdDecompressor()

    def compress(self, records: np.ndarray) -> list[bytes]:
        # The copy matters: zstandard's result keeps the allocation of its worst case, the size of the input.
        return [bytes(memoryview(self._compressor.compress(raw.data))) for raw in _as_bytes(records)]

    def open(self, blobs: Sequence[bytes]) -> np.ndarray:
        records = np.empty(len(blobs), self.dtype)
        self.open_into(blobs, _as_bytes(records))
        return records

    def open_into(self, blobs: Sequence[bytes], places: np.ndarray) -> None:
        """Decompress into the rows of `places`, which is uint8 [len(blobs), dtype.itemsize]."""
        for blob, raw in zip(blobs, places, strict=True):
            if self._decompressor.stream_reader(blob).readinto(raw.data) != len(raw):
                raise ValueError("a stored sequence is shorter than these settings make it")


def _as_bytes(records: np.ndarray) -> np.ndarray:
    return records.view(np.uint8).reshape(len(records), -1)
