"""The encoder that `network.encoder` names."""

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from ...config.parts import ENCODERS
from ...config.settings import NetworkSettings
from ..encoder import Encoder, Trunk, plain_form
from ..inputs import Inputs

TRIAL_ROWS = 2


def make_encoder(inputs: Inputs, settings: NetworkSettings, outputs: int | None, frames: int = 1) -> Trunk:
    """With no `outputs`, it has as many as its last layer. Each input value comes for `frames` frames in a row."""
    if settings.is_residual(inputs.image_shape):
        residual = {"encoder": "impala", "encoder_args": {"channels": settings.residual_channels}}
        settings = settings.model_copy(update=residual)
    if ENCODERS.load(settings.encoder) is Encoder:
        return Encoder(inputs, settings, outputs, pooled=settings.grid_pooling, frames=frames, **settings.encoder_args)
    return FromSpace(inputs, settings, outputs, frames)


class FromSpace(Trunk):
    """Wraps a module that is built from a space, and maps n observations in that space's form to features [n, D].

    The space is a float32 `Box` of [channels, height, width] or of [size], or a `Dict` of both as `image` and `vector`.
    Ids, text and further images are in those already, embedded.
    """

    def __init__(self, inputs: Inputs, settings: NetworkSettings, outputs: int | None, frames: int) -> None:
        super().__init__()
        self.blocks, plain = plain_form(inputs, settings, frames)
        height, width, channels = plain.image_shape or (0, 0, 0)
        self._image_shape = height, width, channels * frames
        self._sizes = [plain.image_size * frames, plain.vector_size * frames]
        blank = self._unflatten(torch.zeros(TRIAL_ROWS, sum(self._sizes)))
        space = (
            spaces.Dict({name: _box(part) for name, part in blank.items()}) if isinstance(blank, dict) else _box(blank)
        )
        self.body = ENCODERS.load(settings.encoder)(space, **settings.encoder_args)
        if not isinstance(self.body, nn.Module):
            raise TypeError(f"it must return a torch module, not {type(self.body).__name__}")
        with torch.no_grad():
            features = self.body.eval()(blank)
        self.body.train()
        if not torch.is_tensor(features) or features.shape[:-1] != (TRIAL_ROWS,):
            found = list(features.shape) if torch.is_tensor(features) else type(features).__name__
            raise TypeError(f"{TRIAL_ROWS} observations must give features [{TRIAL_ROWS}, D], not {found}")
        self.join = nn.Linear(features.shape[1], outputs) if outputs else nn.Identity()
        self.outputs = outputs or features.shape[1]

    def forward(self, scaled: Tensor) -> Tensor:
        scaled = self.blocks(scaled)
        with torch.autocast(scaled.device.type, torch.bfloat16, enabled=self.mixed_precision):
            joined = self.join(self.body(self._unflatten(scaled.flatten(0, -2))))
        return joined.float().unflatten(0, scaled.shape[:-1])

    def _unflatten(self, flat: Tensor) -> Tensor | dict[str, Tensor]:
        image, vector = flat.split(self._sizes, dim=1)
        if not image.numel():
            return vector
        image = image.unflatten(1, self._image_shape).permute(0, 3, 1, 2)
        return {"image": image, "vector": vector} if vector.numel() else image


def _box(batch: Tensor) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, batch.shape[1:], np.float32)
