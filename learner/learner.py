"""The learner: one update at a time, and its state."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..agents.agent import Agent, dump_tensors, load_parts
from ..agents.batch import Batch
from ..agents.imitation.loss import marks_of
from ..agents.messages import Gradients, LearnerReport, LearnerState, Weights
from ..config.device import choose_device, gpu_memory_explained
from ..config.errors import NotFinite
from ..config.settings import Settings
from ..config.spec import EnvSpec
from ..models.noisy import NoisyLinear
from ..replay.sequence import SequenceCodec
from ..replay.service import Sample
from .average import Average
from .graph import Captured
from .optimisers import Optimisers
from .staging import Staging

MIN_HALVED = 250_000  # values in a matrix


class Learner:
    def __init__(self, settings: Settings, spec: EnvSpec, seed: int, *, records: bool = True) -> None:
        """If it `records`, a GPU replays its update as a graph wherever the loss allows that."""
        self.chosen = choose_device(settings.device)
        self.device = torch.device(self.chosen.type)
        self.updates = 0
        self._settings = settings.learner
        self._marks = partial(marks_of, settings, self.device)
        self._codec = SequenceCodec(settings, spec)
        self._memory_explained = partial(gpu_memory_explained, settings)
        with self._memory_explained():
            self.agent = Agent(settings, spec, self.device)
            self._noise = torch.Generator(self.device).manual_seed(seed)
            self.loss = self.agent.algorithm.loss(self.agent, self._noise)
            self._optimisers = Optimisers(self.agent, self.loss.optimisers())
            self._average = Average(self.agent, settings.learner.average_updates)
        self._sums: dict[str, Tensor] = {}
        self._counts: Counter[str] = Counter()
        self._reported = 0
        self._shortcuts = settings.network.shortcuts
        self._staging = (
            Staging(settings, spec, self.device)
            if self.chosen.is_gpu and self._shortcuts and self.loss.capturable
            else None
        )
        self._records = records
        self._run_step = self._prepare_step()

    def _prepare_step(self) -> Callable[[Batch], tuple[Tensor, dict[str, Tensor]]]:
        if self._staging is None or not self._records:
            return self.step
        torch.backends.cudnn.benchmark = True
        return Captured(self.step, self._noise)

    @property
    def recorded(self) -> bool:
        """Whether its updates now replay a graph."""
        return isinstance(self._run_step, Captured) and self._run_step.recorded

    def begin(self, state: LearnerState | None, observations: np.ndarray) -> None:
        """Continue from `state`, or else start the whitening from observations [n, spec.size]."""
        with self._memory_explained():
            if state is None:
                self.agent.inputs.update(self.agent.inputs(torch.tensor(observations, device=self.device)))
            else:
                self.restore(state)

    def open(self, sample: Sample) -> Batch:
        """Decompress a sample onto the device. One other thread may call this while `update` runs."""
        with self._memory_explained():
            return self._open_plainly(sample) if self._staging is None else self._staging.open(sample)

    def _open_plainly(self, sample: Sample) -> Batch:
        batch, size = Batch.of(self._codec.open(sample.blobs), sample.weights, self.device), len(sample.blobs)
        parts = (sample.fresh[start : start + size] for start in range(0, len(sample.fresh), size))
        fresh = tuple(Batch.of(self._codec.open(part), np.ones(len(part), np.float32), self.device) for part in parts)
        return replace(batch, fresh=fresh, marks=self._marks(sample))

    def update(self, batch: Batch, meanwhile: Callable[[], object] = lambda: None) -> np.ndarray:
        """Take one step. Returns the sequences' new priorities, [B]. `meanwhile` is called while a GPU computes."""
        with self._memory_explained():
            priorities, logged = self._run_step(batch)
        meanwhile()
        if self.chosen.is_gpu:  # the one wait for the device
            priorities, figures = torch.cat([priorities, _joined(logged)]).cpu().tensor_split([len(priorities)])
            if not figures.isfinite().all():  # too late for the weights, but nothing has published or saved them
                self._require_finite(logged)
        self._count(logged)
        return priorities.numpy()

    def apply(self, gradients: Gradients) -> Weights:
        """Take one step along an actor's gradients, however old. Returns the weights for its next rollout."""
        with self._memory_explained("actor.envs"):
            logged = self.loss.receive(gradients.blob) | self._optimisers.clip()
            self._require_finite(logged)
            self._optimisers.step()
        self._count(logged | {"gradient_staleness": torch.tensor(max(self.updates - gradients.version, 0.0))})
        return self.broadcast()

    def _count(self, logged: dict[str, Tensor]) -> None:
        self.updates += 1
        self._average.update(self.updates)
        self.loss.after_update(self.updates)
        self._counts.update(logged.keys())
        for name, value in logged.items():
            self._sums[name] = self._sums.get(name, 0) + value

    def step(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        """The part of an update that runs on the device, and never waits for a GPU: priorities [B], and figures."""
        loss, priorities, logged = self.loss(batch)
        logged = {name: value.detach() for name, value in (logged | self._optimisers.backward(loss)).items()}
        if priorities.is_cpu:
            self._require_finite(logged)
        self._optimisers.step()
        return priorities, logged

    def _require_finite(self, logged: dict[str, Tensor]) -> None:
        if not _joined(logged).isfinite().all():
            names = ", ".join(name for name, value in logged.items() if not value.isfinite().all())
            raise NotFinite(
                f"{names} became NaN or infinite in update {self.updates + 1}. "
                "Check the scale of the rewards, or try a lower learning rate."
            )

    @property
    def should_publish(self) -> bool:
        return self.updates % self._settings.publish_period == 0

    def weights(self) -> Weights:
        return Weights(self.updates, self.agent.dump_weights())

    def scored_weights(self) -> Weights:
        """Those that a checkpoint holds and an evaluation plays: the averaged ones, if there is an average."""
        return Weights(self.updates, dump_tensors(self.agent.state_dict() | self._average.tensors))

    def broadcast(self) -> Weights:
        """The weights for players, with large matrices in half precision."""
        tensors = self.agent.state_dict()
        matrices = (name for name, value in self.agent.named_parameters() if value.ndim == 2 and value.shape[1] > 1)
        large = [name for name in matrices if name in tensors and tensors[name].numel() >= MIN_HALVED]
        halved = {name: tensors[name].half() for name in large if self._shortcuts}
        return Weights(self.updates, dump_tensors(tensors | halved))

    def report(self) -> LearnerReport:
        """What has happened since the last report."""
        sums = {name: value.cpu().numpy() for name, value in self._sums.items()}
        sigma_bar = {
            f"sigma_bar/{name}": float(layer.sigma_bar())
            for name, layer in self.agent.q.head.named_modules()
            if isinstance(layer, NoisyLinear)
        }
        report = LearnerReport(self.updates, self.updates - self._reported, sums, sigma_bar, counts=dict(self._counts))
        self._sums, self._counts, self._reported = {}, Counter(), self.updates
        return replace(report, device=self.chosen)

    def state(self) -> LearnerState:
        """Its weights, which `ngu eval` plays, are the averaged ones."""
        tensors = {f"optimiser:{name}": value for name, value in self._optimisers.tensors().items()}
        for part, module in self.loss.saved().items():
            tensors |= {f"{part}:{name}": value for name, value in module.state_dict().items()}
        latest, averaged = self.agent.state_dict(), self._average.tensors
        tensors |= {f"latest:{name}": latest[name] for name in averaged}
        for name, value in (latest | tensors).items():
            if not value.isfinite().all():
                raise NotFinite(f"{name} is NaN or infinite, so no checkpoint was written. Try a lower learning rate.")
        tensors[f"noise:{self.device.type}"] = self._noise.get_state()
        return LearnerState(self.scored_weights(), dump_tensors(tensors))

    def restore(self, state: LearnerState) -> None:
        self.updates = self._reported = state.weights.version
        self.agent.load_weights(state.weights.blob)
        parts = load_parts(state.training)
        self._average.restart()
        self.agent.load_state_dict(parts["latest"], strict=False)
        self._optimisers.load(parts["optimiser"])
        self._run_step = self._prepare_step()  # a graph would still point at the old state
        for part, module in self.loss.saved().items():
            if parts[part]:
                module.load_state_dict(parts[part])
            elif module is self.loss.target:  # the weights are another run's, or the run had no target until now
                module.load_state_dict(self.agent.q.state_dict())
        if self.device.type in parts["noise"]:  # a run may move between CPU and GPU, whose generators differ
            self._noise.set_state(parts["noise"][self.device.type])


def _joined(logged: dict[str, Tensor]) -> Tensor:
    return torch.cat([value.flatten() for value in logged.values()])
