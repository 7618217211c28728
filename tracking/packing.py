"""Compressed sequences and routes as the arrays that a checkpoint stores."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import safetensors.numpy

from ..replay.routes import Route


def pack(blobs: list[bytes]) -> dict[str, np.ndarray]:
    return {"bytes": np.frombuffer(b"".join(blobs), np.uint8), "offsets": np.cumsum([0, *map(len, blobs)])}


def unpack(arrays: Mapping[str, np.ndarray]) -> list[bytes]:
    return [arrays["bytes"][begin:end].tobytes() for begin, end in pairwise(arrays["offsets"].tolist())]


def dump_routes(routes: list[Route]) -> bytes:
    arrays = {
        "scores": np.array([route.score for route in routes], np.float64),
        "steps": np.array([route.steps for route in routes]),
        "starts": np.cumsum([0, *(len(route.blobs) for route in routes)]),
        "marks": np.concatenate([route.marks for route in routes]),
    }
    return safetensors.numpy.save(arrays | pack([blob for route in routes for blob in route.blobs]))


def load_routes(data: bytes) -> list[Route]:
    arrays = safetensors.numpy.load(data)
    blobs, spans = unpack(arrays), pairwise(arrays["starts"].tolist())
    return [
        Route(score, steps, blobs[begin:end], arrays["marks"][begin:end])
        for score, steps, (begin, end) in zip(arrays["scores"].tolist(), arrays["steps"].tolist(), spans, strict=True)
    ]
