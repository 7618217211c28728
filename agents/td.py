"""Temporal-difference errors and priorities, the same in the actors and in the learner."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ..config.settings import Settings
from . import returns
from .batch import Rows
from .exploration.mixtures import mixtures

MIN_DEVIATION = 0.01
DEVIATION_RATE = 0.01


class TemporalDifference(nn.Module):
    """Reads the network's outputs [..., V * A] as [..., M, P, A].

    M is the number of mixtures if each is trained on every sequence, and otherwise 1: the one that played. P is 2
    if extrinsic and intrinsic values are split, and otherwise 1.
    """

    beta: Tensor
    gamma: Tensor
    largest_reward: Tensor
    deviation: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings.learner
        self._max_share = settings.replay.priority_max_share
        self._mixtures, self._parts = settings.value_shape
        self._bonus_scale, self._gamma_bonus = settings.bonus.scale, settings.mixtures.gamma_bonus
        for name, values in zip(("beta", "gamma"), mixtures(settings), strict=True):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)
        self.register_buffer("largest_reward", torch.zeros(()), persistent=self._settings.reward_size > 0)
        # A negative bonus then marks a setback, which ends the intrinsic return.
        self._setbacks = settings.bonus.has_setbacks
        self._own_share = settings.mixtures.own_share
        self._tracks_deviation = self._settings.normalise_errors or self._settings.trust_region > 0
        self.register_buffer("deviation", torch.zeros(self._mixtures * self._parts), persistent=self._tracks_deviation)
        self.rescale: Callable[[Tensor], Tensor] = returns.rescale if self._settings.rescale_values else torch.clone
        self.unscale: Callable[[Tensor], Tensor] = returns.unscale if self._settings.rescale_values else torch.clone

    def normalise(self, rows: Rows, *, learn: bool = False) -> Rows:
        """Rows [T, B] with their rewards scaled so that the richest sequence yet seen holds `reward_size` in all.

        Only the learner learns the scale. Meanwhile a richer sequence is its own measure.
        """
        if not self._settings.reward_size:
            return rows
        if learn:
            self.learn_scale(rows.reward)
        total = _richness(rows.reward)
        share = torch.where(total == 0, 0, rows.reward / total.clamp(min=self.largest_reward))
        return rows._replace(reward=share * self._settings.reward_size)

    def learn_scale(self, reward: Tensor) -> None:
        """Take note of rewards [T, B]."""
        self.largest_reward.clamp_(min=_richness(reward).amax())

    def preferences(self, q: Tensor, mixture: Tensor) -> Tensor:
        """What mixtures [N] are greedy on, [N, A], given outputs [N, V * A]."""
        combined = self._combine(self._unfold(q), self._played(mixture)[..., None])[..., 0, :]
        return combined[torch.arange(len(q)), mixture] if self._mixtures > 1 else combined[:, 0]

    def errors(self, q: Tensor, q_choice: Tensor, q_target: Tensor, rows: Rows) -> Tensor:
        """Target minus Q, and 0 where there is no transition: [T, B], or [T, B, V] if V is above 1.

        The Q arrays are [T + 1, B, V * A] network outputs: `q` is trained, `q_choice` picks actions and `q_target`
        values them. `rows` is [T + 1, B].
        """
        q, q_choice, q_target = map(self._unfold, (q, q_choice, q_target))
        rows = Rows(*(field[..., None, None] for field in rows))
        action = rows.action[1:].expand(q[1:].shape[:-1])
        with torch.no_grad():
            mixture = self._played(rows.mixture[..., 0, 0])[..., None]
            q_choice = self._combine(q_choice, mixture).expand_as(q)
            target = self.rescale(self._returns(q_choice, q_target, action, mixture[1:], rows.during(slice(1, None))))
            if gap := self._settings.action_gap:  # advantage learning, for the mixtures that have no bonus to go by
                best = returns.select(q_target[:-1], q_choice[:-1].argmax(-1))
                target -= gap * (self.beta[mixture[1:]] == 0) * (best - returns.select(q_target[:-1], action))
        return ((target - returns.select(q[:-1], action)) * ~rows.last[:-1]).flatten(2).squeeze(2)

    def _returns(self, q_choice: Tensor, q_target: Tensor, action: Tensor, mixture: Tensor, reached: Rows) -> Tensor:
        """[T, B, M, P], on the reward's scale. The Q arrays are [T + 1, B, M, P, A]; the rest broadcast."""
        s, bonus, gamma = self._settings, reached.intrinsic * self._bonus_scale, self.gamma[mixture]
        if self._parts == 1:
            reward = reached.reward + self.beta[mixture] * bonus
        else:
            reward = torch.cat([reached.reward, bonus], dim=-1)
            gamma = torch.cat([gamma, torch.full_like(gamma, self._gamma_bonus) if self._gamma_bonus else gamma], -1)
            if self._setbacks:
                gamma = gamma * torch.cat([torch.ones_like(bonus), bonus >= 0], dim=-1)
        steps = reward, gamma * ~reached.terminal, ~reached.last
        if s.returns == "retrace":
            policy = returns.epsilon_greedy(q_choice, s.target_epsilon)
            return returns.retrace(self.unscale(q_target), policy, action, reached.probability, *steps, s.trace_lambda)
        value = self.unscale(returns.select(q_target[1:], q_choice[1:].argmax(-1)))
        if s.returns == "soft-watkins":
            kept = returns.near_greedy(self.unscale(q_choice), action, s.trace_tolerance)
            return returns.peng(value, *steps[:2], steps[2] & kept, s.trace_lambda)
        if s.returns == "peng":
            return returns.peng(value, *steps, s.trace_lambda)
        return returns.n_step(value, *steps, s.n_step)

    def steady(self, errors: Tensor, drift: Tensor | None, rows: Rows, *, learn: bool = False) -> tuple[Tensor, Tensor]:
        """MEME's treatment of `errors`: those to prioritise by, and those to train on, both [T, B, V].

        Both are normalised. The second are 0 where Q has left the trust region and would go further. `drift` is how
        far the online outputs [T + 1, B, V * A] lie above the target network's. Only the learner learns the deviation.
        """
        errors = torch.atleast_3d(errors)
        if not self._tracks_deviation:
            return errors, errors
        real = ~rows.last[:-1, :, None]
        count, detached = real.sum().clamp(min=1), errors.detach()
        batch = (((detached - detached.sum((0, 1)) / count) * real).square().sum((0, 1)) / count).sqrt()
        if learn:
            self.deviation.lerp_(batch, DEVIATION_RATE)
        deviation = torch.maximum(batch, self.deviation).clamp(min=MIN_DEVIATION)
        scaled = errors / deviation if self._settings.normalise_errors else errors
        if drift is None:
            return scaled, scaled
        drift = returns.select(self._unfold(drift[:-1]).flatten(2, 3), rows.action[1:, :, None].expand(errors.shape))
        return scaled, scaled * ~((drift.abs() > self._settings.trust_region * deviation) & (drift * detached > 0))

    def loss(self, errors: Tensor, rows: Rows | None = None) -> Tensor:
        """Each sequence's squared error [B]: summed over time and parts, and averaged over mixtures.

        With `rows`, the mixture that played gets `mixtures.own_share` of the weight beforehand.
        """
        squares = torch.atleast_3d(errors).square()
        mean = squares.sum((0, 2)) / self._mixtures
        if rows is None or not self._own_share or self._mixtures == 1:
            return mean
        own = returns.select(squares.unflatten(2, (self._mixtures, -1)).sum(3), rows.mixture[1:]).sum(0)
        return mean.lerp(own, self._own_share)

    def priorities(self, errors: Tensor, rows: Rows) -> Tensor:
        """R2D2's mix of the largest and the mean absolute error, [B]."""
        size = torch.atleast_3d(errors.detach()).abs().sum(2) / self._mixtures
        mean = size.sum(0) / (~rows.last[:-1]).sum(0).clamp(min=1)
        return self._max_share * size.amax(0) + (1 - self._max_share) * mean

    def means(self, q: Tensor) -> dict[str, Tensor]:
        """The mean output of each part, and the reward's scale, to log."""
        parts = self._unfold(q.detach()).unbind(-2)
        means = {name: part.mean() for name, part in zip(("q_mean", "q_intrinsic_mean"), parts, strict=False)}
        return means | ({"reward_scale": self.largest_reward.clone()} if self._settings.reward_size else {})

    def _unfold(self, q: Tensor) -> Tensor:
        return q.unflatten(-1, (self._mixtures, self._parts, -1))

    def _played(self, mixture: Tensor) -> Tensor:
        """The mixture that each output stands for, [..., M], where mixtures [...] played."""
        if self._mixtures == 1:
            return mixture[..., None]
        return torch.arange(self._mixtures, device=mixture.device).expand(*mixture.shape, -1)

    def _combine(self, q: Tensor, mixture: Tensor) -> Tensor:
        """[..., M, P, A] to [..., M, 1, A], for mixtures [..., M, 1]: extrinsic plus beta times intrinsic."""
        return q if self._parts == 1 else q[..., :1, :] + self.beta[mixture][..., None] * q[..., 1:, :]


def _richness(reward: Tensor) -> Tensor:
    return reward.abs().sum(0).clamp(max=torch.finfo(torch.float32).max)
