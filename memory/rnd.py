"""The bonus of random network distillation alone (Burda et al., arXiv 1810.12894)."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ..config.method import Unread
from ..config.settings import Settings
from ..models.inputs import Inputs
from ..models.moments import RunningMoments
from ..models.rnd import RND
from .bonus import Bonus, Scorer, Transitions, reads_only
from .rescoring import relative, rescored

RETURN_HORIZON = 500_000


class RNDBonus(Bonus):
    def __init__(self, inputs: Inputs, actions: int, settings: Settings) -> None:
        super().__init__(inputs)
        self.gamma = settings.mixtures.gamma_explore
        self.rnd = RND(inputs, settings)
        self.rescores = settings.bonus.rescore

    @classmethod
    def unread(cls, settings: Settings) -> Iterator[Unread]:
        yield reads_only(settings, "width rescore" + " error_horizon" * settings.bonus.rescore)

    def scorer(self, envs: int) -> Scorer:
        return RelativeScorer(self) if self.rescores else RNDScorer(self, envs, self.gamma)

    def error(self, features: Tensor) -> Tensor:
        """The prediction error [n] at features [n, F]."""
        return self.rnd(self.inputs.whiten(features))

    @torch.no_grad()
    def rescore(self, features: Tensor, action: Tensor, valid: Tensor) -> Tensor | None:
        if not self.rescores:
            return None
        return rescored(self.error(features[1:].flatten(0, 1)).view_as(action), valid, self.rnd.errors)

    def loss(self, transitions: Transitions) -> tuple[Tensor, dict[str, Tensor]]:
        loss = self.error(transitions.after) @ transitions.shares / self.rnd.width
        return loss, {"rnd_loss": loss}


class RelativeScorer(Scorer):
    """Pays as the learner would."""

    def __init__(self, bonus: RNDBonus) -> None:
        self._bonus = bonus

    def score(self, features: Tensor, first: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        reward = np.where(first, 0.0, relative(self._bonus.error(features), self._bonus.rnd.errors).cpu().numpy())
        return reward, {"intrinsic_reward": reward}


class RNDScorer(Scorer):
    """Pays the error over the running deviation of its discounted sum, which runs on across episodes."""

    def __init__(self, bonus: RNDBonus, envs: int, gamma: float) -> None:
        self._bonus, self._gamma = bonus, gamma
        self._sums = torch.zeros(envs, dtype=torch.float64)
        self._moments = RunningMoments((), RETURN_HORIZON)

    def score(self, features: Tensor, first: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        error = self._bonus.error(features).cpu()
        self._sums = self._gamma * self._sums + error
        self._moments.update(self._sums)
        deviation = self._moments.variance.sqrt()
        reward = np.where(first, 0.0, torch.where(deviation > 0, error / deviation, 0).numpy())
        return reward, {"intrinsic_reward": reward}

    def statistics(self) -> dict[str, float]:
        return {f"return_{name}": float(value) for name, value in self._moments.named_buffers()}

    def restore(self, statistics: dict[str, float]) -> None:
        for name, value in self._moments.named_buffers():
            value.fill_(statistics.get(f"return_{name}", 0))
        # Sums that began again at 0 would look like a wide spread.
        self._sums = self._moments.mean.expand_as(self._sums).clone()
