"""The scout: a policy that lives in mixture 0's intrinsic value, which that mixture never reads."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...memory.places.bonus import PlacesBonus
from ..agent import Agent
from ..batch import Batch

ERROR_WEIGHT = 2.0  # its errors are multiplied by this, since it alone must learn the timing of a hard scene


class Scouted(NamedTuple):
    """What takes the place of that value's own rewards and choices."""

    reward: Tensor  # [T, B]
    slot: Tensor  # bool [M, P]: which value is the scout's. None is, until it has begun

    def weigh(self, errors: Tensor) -> Tensor:
        """[T, B, V]."""
        return torch.where(self.slot.flatten(), ERROR_WEIGHT * errors, errors)


class Scout:
    """The learner's side of it."""

    def __init__(self, agent: Agent) -> None:
        assert isinstance(agent.bonus, PlacesBonus)
        assert agent.bonus.scouting is not None
        s, self._bonus, self._begun = agent.settings, agent.bonus, agent.bonus.scouting.begun
        self._first_update = s.noise.scout_after * s.replay.ratio / s.batch_steps
        self._exponent = s.replay.importance_exponent and 1 / s.replay.importance_exponent
        self._slot = torch.zeros(s.value_shape, dtype=torch.bool, device=agent.device)
        self._slot[0, 1] = True

    def __call__(self, batch: Batch, features: Tensor) -> Scouted | None:
        """For the batch's last rows, whose features are [T + 1, B, F]. On a CPU, None until it has begun.

        Steps are counted as often as they were played: a sequence's priority is undone, and a route counts for nothing.
        """
        if self._begun.is_cpu and not self._begun:
            return None
        rows, weight = batch.rows.during(slice(-len(features), None)), batch.weights**self._exponent
        weight = weight if batch.marks is None else weight * ~batch.marks.any(0)
        weight = ~rows.last[:-1] * weight / weight.mean().clamp(min=1e-30)
        return Scouted(self._bonus.pay_scout(features, rows.intrinsic[1:] < 0, weight), self._slot & self._begun)

    def after_update(self, updates: int) -> None:
        """It never stops again, so neither a change of pace nor a child run unlearns it."""
        if updates >= self._first_update:
            self._begun.fill_(True)
