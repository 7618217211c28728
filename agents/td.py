"""Temporal-difference errors and priorities, the same in the actors and in the learner."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ..config.settings import Settings
from . import returns
from .batch import Rows
from .mixtures import mixtures


class TemporalDifference(nn.Module):
    beta: Tensor
    gamma: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings.learner
        self._max_share = settings.replay.priority_max_share
        for name, values in zip(("beta", "gamma"), mixtures(settings), strict=True):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)
        self._rescale: Callable[[Tensor], Tensor] = returns.rescale if self._settings.rescale_values else torch.clone
        self._unscale: Callable[[Tensor], Tensor] = returns.unscale if self._settings.rescale_values else torch.clone

    def errors(self, q: Tensor, q_choice: Tensor, q_target: Tensor, rows: Rows) -> Tensor:
        """Target minus Q, [T, B], and 0 where there is no transition.

        The Q arrays are [T + 1, B, A] network outputs: `q` is trained, `q_choice` picks actions and `q_target`
        values them. `rows` is [T + 1, B].
        """
        s, reached = self._settings, rows.during(slice(1, None))
        with torch.no_grad():
            reward = reached.reward + self.beta[reached.mixture] * reached.intrinsic
            discount = self.gamma[reached.mixture] * ~reached.terminal
            steps = reward, discount, ~reached.last
            if s.returns == "retrace":
                policy = returns.epsilon_greedy(q_choice, s.target_epsilon)
                values = self._unscale(q_target)
                target = returns.retrace(values, policy, reached.action, reached.probability, *steps, s.trace_lambda)
            else:
                value = self._unscale(returns.select(q_target[1:], q_choice[1:].argmax(-1)))
                if s.returns == "peng":
                    target = returns.peng(value, *steps, s.trace_lambda)
                else:
                    target = returns.n_step(value, *steps, s.n_step)
        return (self._rescale(target) - returns.select(q[:-1], reached.action)) * ~rows.last[:-1]

    def priorities(self, errors: Tensor, rows: Rows) -> Tensor:
        """R2D2's mix of the largest and the mean absolute error, [B]."""
        size = errors.detach().abs()
        mean = size.sum(0) / (~rows.last[:-1]).sum(0).clamp(min=1)
        return self._max_share * size.amax(0) + (1 - self._max_share) * mean
