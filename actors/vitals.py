"""Signs of a network's health, read while an actor plays with it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from statistics import median

import numpy as np
import torch
from torch import Tensor, nn

from ..agents.window import ActorOutput

STRIDE = 4  # steps between two looks at the units
ROWS = 512  # observations in one reading
AGES = 64  # steps into an episode that are told apart


@contextmanager
def firing(network: nn.Module, wanted: bool) -> Iterator[dict[int, Tensor]]:
    """By layer, the units that fire within the block: columns of [N, units], or filters of [N, filters, H, W]."""
    found: dict[int, Tensor] = {}

    def note(index: int, _layer: nn.Module, _inputs: object, output: Tensor) -> None:
        fired = output.detach() > 0
        fired = fired.any((0, 2, 3)) if fired.ndim == 4 else fired.reshape(-1, fired.shape[-1]).any(0)
        found[index] = fired | found[index] if index in found else fired

    with ExitStack() as hooks:
        for index, layer in enumerate(network.modules() if wanted else ()):
            if isinstance(layer, nn.ReLU):
                hooks.enter_context(layer.register_forward_hook(partial(note, index)))
        yield found


def on_host(fired: dict[int, Tensor]) -> dict[int, np.ndarray]:
    """What `firing` found, with one read from the device."""
    if not fired:
        return {}
    parts = torch.cat(list(fired.values())).cpu().split([len(units) for units in fired.values()])
    return {layer: units.numpy() for layer, units in zip(fired, parts, strict=True)}


class Vitals:
    def __init__(self, network: nn.Module, actions: int) -> None:
        self._network = network
        self._fired: dict[int, np.ndarray] = {}
        self._preferred = np.zeros(actions, np.int64)
        self._steps = 0
        self._age = np.zeros(1, np.int64)  # [N], the steps into each episode
        self._bonuses: list[tuple[np.ndarray, np.ndarray]] = []  # ages and intrinsic rewards

    @property
    def due(self) -> bool:
        """Whether the units are looked at in the step that is under way."""
        return (self._steps + 1) % STRIDE == 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Round one step of play."""
        with firing(self._network, self.due) as fired:
            yield
        self.note(on_host(fired))
        self._steps += 1

    def note(self, fired: dict[int, np.ndarray]) -> None:
        for layer, units in fired.items():
            self._fired[layer] = self._fired.get(layer, False) | units

    def read(self, moment: ActorOutput) -> dict[str, float]:
        """Take note of that step. Gives a reading once there are enough."""
        self._age = np.minimum(self._age + 1, AGES) * ~moment.rows["first"]
        self._bonuses.append((self._age, moment.rows["intrinsic"]))
        self._preferred += np.bincount(moment.q.argmax(1), minlength=len(self._preferred))
        if self._preferred.sum() < ROWS * STRIDE:
            return {}
        matrices = (weight.detach() for weight in self._network.parameters() if weight.ndim > 1)
        reading = {
            "commonest_action": float(self._preferred.max() / self._preferred.sum()),
            "dead_units": max((1 - float(fired.mean()) for fired in self._fired.values()), default=0.0),
            "weight_size": median([float(matrix.ravel()[:1024].abs().mean()) for matrix in matrices] or [0.0]),
        }
        age, bonus = map(np.concatenate, zip(*self._bonuses, strict=True))
        if size := float(
            np.abs(bonus).mean(dtype=np.float64)
        ):  # any episodic bonus fades as its memory fills, which tells nothing
            usual = np.bincount(age, bonus) / np.bincount(age).clip(min=1)
            reading["bonus_spread"] = float((bonus - usual[age]).std() / size)
        self._preferred[:], self._fired, self._bonuses = 0, {}, []
        return reading
