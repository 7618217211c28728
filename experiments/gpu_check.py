"""Checks a real GPU: that it computes what the CPU does, that it learns, and how fast."""

import itertools
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..actors.actor import Actor
from ..agents.agent import load_parts
from ..agents.messages import Weights
from ..cluster import training
from ..cluster.limits import cores
from ..cluster.status import Status
from ..config.device import choose_device
from ..config.errors import BadInput, RunFailure
from ..config.settings import Settings
from ..envs.make import probe
from ..envs.names import resolve_named
from ..learner import graph
from ..learner.learner import Learner
from ..replay.sequence import Parcel
from ..replay.service import Sample
from .doctor import Finding

GAME = "MontezumaRevenge"
CASES = (("ngu", "small"), ("ngu", "large"), ("agent57", "large"), ("ngu", "paper"))
TARGET_UPDATES = {"paper": 50}  # a second, on an H100
TARGET_FRAMES = 20_000  # a second, at large on an H100 and 16 cores
TIMED_UPDATES = 50
SPEED_MINUTES, POLE_MINUTES = 2.5, 1.5
POLE_FRAMES, POLE_SCORE = 40_000, 100  # random play scores about 22
COMPARED_SEQUENCES = 8  # so that the CPU's side is quick
# As shares of a vector's length. Optimisers magnify rounding, so the weights' movement may differ more than priorities.
PRIORITY_TOLERANCE = {"float32": 0.02, "auto": 0.15}
MOVEMENT_TOLERANCE = 0.25
ACTING_TOLERANCE = 0.02
PLAYED_STEPS = 12


def check_gpu(chosen: Mapping[str, Any], *, serial: bool, tell: Callable[[str], None]) -> Iterator[tuple[str, Finding]]:
    """`chosen` are settings for every check. A missed speed is a note, and one fault hides no other."""
    device = choose_device("auto")
    if not device.is_gpu:
        why = f"There is a GPU, but {device.fault.cause}. {device.fault.fix}" if device.fault else "There is no GPU."
        raise RunFailure(f"{why} Nothing was checked.")
    cases = {f"{agent} {size}": Case({**chosen, "agent": agent, "size": size}) for agent, size in CASES}
    yield "GPU", Finding("ok", f"{device.model}, torch {torch.__version__}, {cores()} cores")
    # Ray's run comes first, while this process holds none of the GPU.
    checks: dict[str, Callable[[], Finding]] = {
        "training speed": partial(_training_speed, chosen, serial=serial),
        "learning": partial(_learning, chosen),
    }
    for name, case in cases.items():
        checks[f"{name}: CPU"] = partial(case.against_cpu, "float32")
        checks[f"{name}: bf16"] = partial(case.against_cpu, "auto")
        checks[f"{name}: graph"] = case.against_eager
        checks[f"{name}: acting"] = case.acting
        checks[f"{name}: checkpoint"] = case.moved
        checks[f"{name}: speed"] = case.speed
    for name, check in checks.items():
        tell(f"Checking {name}")
        try:
            yield name, check()
        except (BadInput, RunFailure, RuntimeError) as error:
            yield name, Finding("fault", str(error))


class Case:
    """One agent at one size, with some sequences that its actor has played."""

    def __init__(self, chosen: Mapping[str, Any]) -> None:
        self._chosen = chosen
        self._probe = probe(self._settings())
        self._blobs: list[bytes] = []

    def against_cpu(self, precision: str) -> Finding:
        """Without noise, since the two devices' generators differ."""
        quiet = {"noise.enabled": False, "network.precision": precision}
        plain = self._learner(quiet | {"device": "cpu", "network.precision": "float32"})
        return self._compare(self._learner(quiet), plain, precision)

    def against_eager(self) -> Finding:
        exact = {"network.precision": "float32"}
        recorded, eager = self._learner(exact), self._learner(exact, records=False)
        found = self._compare(recorded, eager, "float32")
        return found if recorded.recorded else Finding("fault", "the update was not recorded as a graph")

    def acting(self) -> Finding:
        """The same random actions on both devices, with new weights once the GPU's graphs have been recorded."""
        learner = self._learner({"network.precision": "float32", "noise.random_steps": 10**6})
        weights = [learner.broadcast()]
        for sample in itertools.islice(self._samples(COMPARED_SEQUENCES), graph.EAGER_STEPS):
            learner.update(learner.open(sample))
        weights.append(learner.broadcast())
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            played = [_play(learner.agent.settings, weights, device) for device in (learner.device, None)]
        (values, paid), (cpu_values, cpu_paid) = played
        outputs = _distance(values, cpu_values)
        bonuses = 0.0 if paid.equal(cpu_paid) else _distance(paid, cpu_paid)  # an agent may have none
        state = "ok" if outputs < ACTING_TOLERANCE and bonuses < ACTING_TOLERANCE else "fault"
        return Finding(state, f"values differ by {outputs:.2%}, and bonuses by {bonuses:.2%}")

    def moved(self) -> Finding:
        """From the GPU to the CPU and back, with an update after each move."""
        learners = [self._learner({"device": device}) for device in ("cuda", "cpu", "cuda")]
        sample = next(self._samples(COMPARED_SEQUENCES))
        learners[0].update(learners[0].open(sample))
        for source, target in itertools.pairwise(learners):
            target.restore(source.state())
            before, after = kept(source), kept(target)
            if lost := [name for name in before if name not in after or not before[name].equal(after[name])]:
                return Finding("fault", f"{lost[0]} changed on the way to {target.device}")
            target.update(target.open(sample))
        return Finding("ok", "it went to the CPU and back unchanged")

    def speed(self) -> Finding:
        """Whole updates, with the next batch opened meanwhile."""
        learner, times = self._learner(), []
        settings = learner.agent.settings
        samples = self._samples(settings.learner.batch_size)
        with ThreadPoolExecutor(1) as opener:
            coming = opener.submit(learner.open, next(samples))
            for sample in itertools.islice(samples, graph.EAGER_STEPS + 1 + TIMED_UPDATES):
                batch, coming = coming.result(), opener.submit(learner.open, sample)
                learner.update(batch)
                times.append(time.perf_counter())
        rate = TIMED_UPDATES / (times[-1] - times[graph.EAGER_STEPS])
        return _against_target(rate, TARGET_UPDATES.get(settings.size), "updates/s", "an H100")

    def _compare(self, learner: Learner, reference: Learner, precision: str) -> Finding:
        """The same updates on both, of which the last two replay a graph."""
        pair, start, worst = (learner, reference), _weights(reference), 0.0
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=precision != "float32"):
            for sample in itertools.islice(self._samples(COMPARED_SEQUENCES), graph.EAGER_STEPS + 2):
                worst = max(worst, _distance(*(torch.from_numpy(each.update(each.open(sample))) for each in pair)))
        movement = _distance(*(_weights(each) - start for each in pair))
        # In bfloat16 the weights soon go their own way.
        close = worst < PRIORITY_TOLERANCE[precision] and (movement < MOVEMENT_TOLERANCE or precision != "float32")
        detail = f"priorities differ by {worst:.2%}, and the weights' movement by {movement:.2%}"
        return Finding("ok" if close else "fault", detail)

    def _settings(self, more: Mapping[str, Any] | None = None) -> Settings:
        return resolve_named(GAME, {**self._chosen, "device": "cuda", **(more or {})}, lambda _: None)

    def _learner(self, more: Mapping[str, Any] | None = None, *, records: bool = True) -> Learner:
        learner = Learner(self._settings(more), self._probe.spec, seed=0, records=records)
        learner.begin(None, self._probe.observations)
        return learner

    def _samples(self, count: int) -> Iterator[Sample]:
        if not self._blobs:
            weights, settings = self._learner({"device": "cpu"}).broadcast(), self._settings()
            actor = _actor(settings, weights)
            parcels = (made for made in iter(actor.step, False) if isinstance(made, Parcel))
            self._blobs = [blob for parcel in itertools.islice(parcels, 3) for blob in parcel.blobs]
            actor.close()
        random = np.random.default_rng(0)
        while True:
            picked = random.integers(len(self._blobs), size=count)
            yield Sample(picked, np.ones(count, np.float32), [self._blobs[i] for i in picked])


def kept(learner: Learner) -> dict[str, Tensor]:
    """All of a checkpoint but the generator, which belongs to its device."""
    state = learner.state()
    parts = load_parts(state.weights.blob) | load_parts(state.training) | {"noise": {}}
    return {f"{part} {name}".strip(): value for part, tensors in parts.items() for name, value in tensors.items()}


def _actor(settings: Settings, weights: Weights, device: torch.device | None = None) -> Actor:
    """Of four environments. It starts from these weights, and fetches no others."""
    return Actor(settings, np.arange(4), lambda held: weights if held < 0 else None, {}, device=device)


def _play(settings: Settings, weights: list[Weights], device: torch.device | None) -> tuple[Tensor, Tensor]:
    """The network's outputs [T, N, V * A] and the bonuses [T, N] of `PLAYED_STEPS` with each of the weights."""
    played = []
    with closing(_actor(settings, weights[0], device)) as actor:
        actor.step()  # which starts the random play
        for each in weights:
            actor.weights.take(each)
            moments = [actor.player.step() for _ in range(PLAYED_STEPS)]
            played += [(moment.outputs, moment.rows["intrinsic"]) for moment in moments]
    outputs, bonuses = (torch.from_numpy(np.stack(each)) for each in zip(*played, strict=True))
    return outputs, bonuses


def _weights(learner: Learner) -> Tensor:
    return torch.cat([weight.detach().cpu().flatten() for weight in learner.agent.q.parameters()])


def _distance(values: Tensor, reference: Tensor) -> float:
    return float((values - reference).norm() / reference.norm())


def _train(env: str, chosen: Mapping[str, Any], minutes: float, *, serial: bool) -> list[Status]:
    """A run on the GPU in a temporary folder. Returns its statuses."""
    chosen, statuses = {**chosen, "device": "cuda"}, []
    with tempfile.TemporaryDirectory(prefix="ngu-check-") as folder:
        settings = resolve_named(env, chosen, lambda _: None)
        invocation = training.Invocation(Path(folder, "run"), minutes, serial)
        if training.train(settings, list(chosen), invocation, lambda _: None, statuses.append) is not None:
            raise KeyboardInterrupt
    return statuses


def _learning(chosen: Mapping[str, Any]) -> Finding:
    last = _train("CartPole-v1", {"frames": POLE_FRAMES, **chosen}, POLE_MINUTES, serial=True)[-1]
    score = max(last.best_score or 0, last.actor_score or 0)
    detail = f"CartPole scored {score:.0f} within {last.frames:,} frames, and must reach {POLE_SCORE}"
    return Finding("ok" if score >= POLE_SCORE else "fault", detail)


def _training_speed(chosen: Mapping[str, Any], *, serial: bool) -> Finding:
    statuses = _train(GAME, {**chosen, "size": "large"}, SPEED_MINUTES, serial=serial)
    if not statuses[-1].updates:
        return Finding("fault", f"size large made no update in {SPEED_MINUTES:g} minutes")
    rates = [status.frames_per_second for status in statuses if status.updates]
    found = _against_target(median(rates[len(rates) // 2 :]), TARGET_FRAMES, "frames/s", "an H100 and 16 cores")
    return Finding(found.state, f"{found.detail}. The bottleneck at size large was the {statuses[-1].bottleneck}")


def _against_target(rate: float, target: float | None, unit: str, hardware: str) -> Finding:
    if target is None:
        return Finding("ok", f"{rate:,.1f} {unit}")
    verdict = "meets" if rate >= target else "misses"
    detail = f"{rate:,.1f} {unit}, which {verdict} the target of {target:,} for {hardware}"
    return Finding("ok" if rate >= target else "note", detail)
