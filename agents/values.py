"""The scales of rewards and values, and the weight of errors: the same in the actors and in the learner."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..config.settings import Settings
from ..models.network import signed_log
from . import returns
from .batch import Rows
from .outliers import GAP, Richest, signatures


class Values(nn.Module):
    """Its buffers travel with the weights. Errors are [T, B], or [T, B, V] where an action has V values."""

    largest_reward: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings.learner
        self._max_share = settings.replay.priority_max_share
        self._mixtures, self._parts = settings.value_shape
        self.register_buffer("largest_reward", torch.zeros(()), persistent=self._settings.reward_size > 0)
        memory = self._settings.reward_size and self._settings.reward_memory
        self.richest = Richest(self._settings.reward_memory) if memory else None
        self.rescale: Callable[[Tensor], Tensor] = returns.rescale if self._settings.rescale_values else torch.clone
        self.unscale: Callable[[Tensor], Tensor] = returns.unscale if self._settings.rescale_values else torch.clone

    def normalise(self, rows: Rows, *, learn: bool = False) -> Rows:
        """Rows [T, B] with their rewards scaled so that the richest sequence yet seen holds `reward_size` in all.

        Only the learner learns the scale. Meanwhile a richer sequence is its own measure. With
        `reward_memory`, an outlier leaves the scale alone, and holds `GAP` times as much.
        Rewards are compressed first.
        """
        rows = rows._replace(reward=self.compress(rows.reward))
        if not self._settings.reward_size:
            return rows
        if learn:
            self.learn_scale(rows.reward, None if self.richest is None else signatures(rows))
        total = _richness(rows.reward)
        measure = total.clamp(min=self.largest_reward)
        if self.richest is not None:
            measure = torch.where((total > GAP * self.largest_reward) & (self.largest_reward > 0), total / GAP, measure)
        share = torch.where(total == 0, 0, rows.reward / measure)
        return rows._replace(reward=share * self._settings.reward_size)

    def compress(self, reward: Tensor) -> Tensor:
        """c sign(r) log(1 + |r|), where c is `reward_log`. If that is 0, r. With `clip_rewards`, r is cut first."""
        reward = reward.clamp(-1, 1) if self._settings.clip_rewards else reward
        factor = self._settings.reward_log
        return factor * signed_log(reward) if factor else reward

    def learn_scale(self, reward: Tensor, signature: Tensor | None = None) -> None:
        """Take note of rewards [T, B]. Sequences that may have been seen before need a `signature` [B]."""
        if self.richest is None:
            self.largest_reward.clamp_(min=_richness(reward).amax())
        else:
            self.richest.add(_richness(reward), signature)
            self.largest_reward.copy_(self.richest.scale(self.largest_reward))

    def preferences(self, q: Tensor, mixture: Tensor) -> Tensor:
        """What mixtures [N] are greedy on, [N, A], given the network's outputs [N, ...]."""
        return q

    def loss(self, errors: Tensor) -> Tensor:
        """Each sequence's squared error [B]: summed over time and parts, and averaged over mixtures."""
        return self._squares(errors).sum((0, 2)) / self._mixtures

    def _squares(self, errors: Tensor) -> Tensor:
        """[T, B, V]. With `clip_errors`, beyond 1 they go on as straight lines."""
        errors = torch.atleast_3d(errors)
        return 2 * F.huber_loss(errors, torch.zeros_like(errors), "none") if self._settings.clip_errors else errors**2

    def priorities(self, errors: Tensor, rows: Rows) -> Tensor:
        """eta max |error| + (1 - eta) mean |error|, [B] (R2D2: Kapturowski et al., ICLR 2019, section 2.3).

        Args:
            errors: 0 where there is no transition.
            rows: [T + 1, B], which say where there is one.
        """
        size = torch.atleast_3d(errors.detach()).abs().sum(2) / self._mixtures
        mean = size.sum(0) / (~rows.last[:-1]).sum(0).clamp(min=1)
        return self._max_share * size.amax(0) + (1 - self._max_share) * mean


def _richness(reward: Tensor) -> Tensor:
    return reward.abs().sum(0).clamp(max=torch.finfo(torch.float32).max)
