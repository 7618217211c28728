"""From whatever `render` returns to plain colour pictures."""

from typing import Any

import numpy as np
from PIL import Image

from .values import numbers

CHANNELS = (1, 2, 3, 4)  # grey or colour, with or without alpha
SLACK = 1.5  # blending and noise take floats a little past 1


def frame_of(rendered: Any) -> np.ndarray | None:
    """[H, W, C] in its own type, or None if there is no frame. Of several frames, the latest."""
    if isinstance(rendered, list | tuple) and not (rendered and np.ndim(rendered[-1]) < 2):
        nested_lists = rendered and isinstance(rendered[-1], list) and np.ndim(rendered[-1]) == 2
        rendered = rendered if nested_lists else rendered[-1] if rendered else None
    if rendered is None:
        return None
    frame = numbers(rendered.convert("RGBA") if isinstance(rendered, Image.Image) else rendered, "a picture")
    frame = frame[-1] if frame.ndim == 4 else frame[..., None] if frame.ndim == 2 else frame
    if frame.ndim == 3 and frame.shape[2] not in CHANNELS:
        frame = np.moveaxis(frame, 0, -1) if frame.shape[0] in CHANNELS else frame[-1, ..., None]
    if frame.ndim != 3 or not frame.size:
        raise ValueError(f"render() returned an array of shape {frame.shape}, which is no picture")
    return frame


class Developer:
    """Makes uint8 [H, W, 3] of one film's frames. Their range only widens, so that a dark frame stays dark."""

    def __init__(self) -> None:
        self._low, self._high = 0.0, 1.0

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        values = frame if frame.dtype == np.uint8 else self._scaled(frame)
        if values.shape[2] in (2, 4):
            values, alpha = values[..., :-1], values[..., -1:] / 255
            if alpha.any():  # or else the channel is only padding
                values = np.rint(values * alpha + 255 * (1 - alpha))
        return np.broadcast_to(values, (*values.shape[:2], 3)).astype(np.uint8)

    def _scaled(self, frame: np.ndarray) -> np.ndarray:
        """From 0 to 1, -1 to 1, 0 to 255, or whatever wider range it has."""
        values = np.nan_to_num(frame.astype(float), posinf=0, neginf=0)
        low, high = values.min(), values.max()
        if high > SLACK:
            self._high = max(self._high, high if high > 255 * SLACK else 255)
        if low < (1 - SLACK) * self._high:
            self._low = min(self._low, low, -self._high)
        return np.rint(255 * ((values - self._low) / (self._high - self._low)).clip(0, 1))
