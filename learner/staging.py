"""From compressed samples to batches on a GPU, without holding up the update that is running."""

from concurrent.futures import ThreadPoolExecutor

import torch

from ..agents.batch import Batch, Rows
from ..agents.imitation.loss import marks_of
from ..config.settings import Settings
from ..config.spec import EnvSpec
from ..replay.sequence import SequenceCodec
from ..replay.service import Sample

DECODERS = 4


class Staging:
    """Several threads decode into pinned memory, and the bytes go up on a stream of their own."""

    def __init__(self, settings: Settings, spec: EnvSpec, device: torch.device) -> None:
        self._codecs = [SequenceCodec(settings, spec) for _ in range(DECODERS)]
        self._settings = settings
        self._pool = ThreadPoolExecutor(DECODERS, "decode")
        self._device, self._dtype = device, getattr(torch, spec.dtype)
        self._stream = torch.cuda.Stream(device) if device.type != "cpu" else None

    def open(self, sample: Sample) -> Batch:
        """Returns when the batch is whole on the device. Only the calling thread waits for that."""
        record, device = self._codecs[0].dtype, self._device
        raw = torch.empty(len(sample.blobs), record.itemsize, dtype=torch.uint8, pin_memory=self._stream is not None)
        records = raw.numpy().view(record)[:, 0]

        def decode(part: int) -> None:
            self._codecs[part].open_into(sample.blobs[part::DECODERS], raw.numpy()[part::DECODERS])

        list(self._pool.map(decode, range(DECODERS)))
        with torch.cuda.StreamContext(self._stream):
            frames = record["observation"]  # the first field
            observation = raw.to(device, non_blocking=True)[:, : frames.itemsize].view(self._dtype)
            batch = Batch(
                observation.unflatten(1, frames.shape).transpose(0, 1),
                Rows.of(records["rows"].T, device),
                torch.as_tensor(records["state"], device=device).float(),
                torch.tensor(sample.weights, device=device),
                marks=marks_of(self._settings, device, sample),
            )
        if self._stream is not None:
            self._stream.synchronize()
        return batch
