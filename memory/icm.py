"""The Intrinsic Curiosity Module (Pathak et al., arXiv 1705.05363)."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..config.method import Unread
from ..config.settings import Settings
from ..models.embedding import InverseDynamics
from ..models.inputs import Inputs
from ..models.moments import RunningMoments
from .bonus import Bonus, Scorer, Transitions, inverse_figures, reads_only
from .rescoring import relative, rescored

FORWARD_WEIGHT = 0.2
REWARD_SCALE = 0.01


class ICMBonus(Bonus):
    def __init__(self, inputs: Inputs, actions: int, settings: Settings) -> None:
        super().__init__(inputs)
        size, width, self._actions = settings.bonus.embedding_size, settings.bonus.width, actions
        self._joint = settings.bonus.joint_loss
        self.inverse = InverseDynamics(inputs, actions, settings)
        self.inverse.embed.requires_grad_(settings.bonus.learn_embedding)
        self.dynamics = nn.Sequential(nn.Linear(size + actions, width), nn.ReLU(), nn.Linear(width, size))
        self.errors = RunningMoments((), settings.bonus.error_horizon) if settings.bonus.rescore else None

    @classmethod
    def unread(cls, settings: Settings) -> Iterator[Unread]:
        horizon = "error_horizon" * settings.bonus.rescore
        yield reads_only(settings, f"width embedding_size learn_embedding joint_loss rescore {horizon}")

    def scorer(self, envs: int) -> Scorer:
        return ICMScorer(self)

    def embed(self, features: Tensor) -> Tensor:
        return self.inverse.embed(self.inputs.scale(features))

    def surprise(self, before: Tensor, action: Tensor, after: Tensor) -> Tensor:
        """Half the forward model's squared error [n], between embeddings [n, D]."""
        predicted = self.dynamics(torch.cat([before, F.one_hot(action, self._actions)], dim=-1))
        return (predicted - after).square().sum(-1) / 2

    def pay(self, surprise: Tensor) -> Tensor:
        """The bonus [n] for surprises [n]."""
        return REWARD_SCALE * surprise if self.errors is None else relative(surprise, self.errors)

    @torch.no_grad()
    def rescore(self, features: Tensor, action: Tensor, valid: Tensor) -> Tensor | None:
        if self.errors is None:
            return None
        embedded = self.embed(features)
        return rescored(self.surprise(embedded[:-1], action, embedded[1:]), valid, self.errors)

    def loss(self, transitions: Transitions) -> tuple[Tensor, dict[str, Tensor]]:
        before, after = self.embed(torch.stack([transitions.before, transitions.after]))
        logged = inverse_figures(self.inverse.classify(torch.cat([before, after], dim=-1)), transitions)
        if not self._joint:
            before, after = before.detach(), after.detach()
        forward = self.surprise(before, transitions.action, after) @ transitions.shares
        total = (1 - FORWARD_WEIGHT) * logged["inverse_loss"] + FORWARD_WEIGHT * forward
        return total, logged | {"forward_loss": forward}


class ICMScorer(Scorer):
    def __init__(self, bonus: ICMBonus) -> None:
        self._bonus = bonus
        self._before = self._action = torch.empty(0)

    def score(self, features: Tensor, first: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        before, self._before = self._before, self._bonus.embed(features)
        reward = np.zeros(len(first))
        if not first.all():
            surprise = self._bonus.surprise(before, self._action, self._before)
            reward = np.where(first, 0.0, self._bonus.pay(surprise).cpu().numpy())
        return reward, {"intrinsic_reward": reward}

    def acted(self, action: np.ndarray) -> None:
        self._action = torch.tensor(action, device=self._before.device)
