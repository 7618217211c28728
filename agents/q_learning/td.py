"""Temporal-difference errors, the same in the actors and in the learner."""

import torch
from torch import Tensor

from ...config.settings import Settings
from .. import returns
from ..agent import Agent
from ..batch import Rows
from ..exploration.mixtures import mixtures
from ..values import Values
from .scout import Scouted

MIN_DEVIATION = 0.01
DEVIATION_RATE = 0.01


class TemporalDifference(Values):
    """Reads the network's outputs [..., V * A] as [..., M, P, A].

    M is the number of mixtures if each is trained on every sequence, and otherwise 1: the one that played. P is 2
    if extrinsic and intrinsic values are split, and otherwise 1.
    """

    beta: Tensor
    gamma: Tensor
    deviation: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._bonus_scale, self._gamma_bonus = settings.bonus.scale, settings.mixtures.gamma_bonus
        for name, values in zip(("beta", "gamma"), mixtures(settings), strict=True):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)
        # A negative bonus then marks a setback, which ends the intrinsic return.
        self._setbacks = settings.bonus.has_setbacks
        self._scouts = settings.scouts
        self._own_share = settings.mixtures.own_share
        self._tracks_deviation = self._settings.normalise_errors or self._settings.trust_region > 0
        self.register_buffer("deviation", torch.zeros(self._mixtures * self._parts), persistent=self._tracks_deviation)

    def preferences(self, q: Tensor, mixture: Tensor) -> Tensor:
        """What mixtures [N] are greedy on, [N, A], given outputs [N, V * A]. The scout comes after the last."""
        combined = self._combine(self._unfold(q), self._played(mixture)[..., None])[..., 0, :]
        if self._scouts:
            combined = torch.cat([combined, self._unfold(q)[:, :1, 1]], dim=1)
        return combined[torch.arange(len(q), device=q.device), mixture] if self._mixtures > 1 else combined[:, 0]

    def errors(
        self,
        q: Tensor,
        q_choice: Tensor,
        q_target: Tensor,
        rows: Rows,
        allowed: Tensor | None = None,
        scouted: Scouted | None = None,
    ) -> Tensor:
        """h(G_t) - Q(x_t, a_t), with the return G made of h^-1(Q_target) (NGU: arXiv 2002.06038).

        Args:
            q: [T + 1, B, V * A], the outputs that are trained.
            q_choice: the same shape; picks the next action, as in double Q-learning (arXiv 1509.06461).
            q_target: the same shape; values that action.
            rows: [T + 1, B].
            allowed: [T + 1, B, A], the only actions that a target may choose or value. None allows all.
            scouted: the value that has rewards of its own, and is greedy on itself alone.

        Returns:
            [T, B], or [T, B, V] if V is above 1; 0 where there is no transition.
        """
        q, q_choice, q_target = map(self._unfold, (q, q_choice, q_target))
        rows = Rows(*(field[..., None, None] for field in rows))
        allowed = None if allowed is None else allowed[..., None, None, :]
        action = rows.action[1:].expand(q[1:].shape[:-1])
        with torch.no_grad():
            mixture = self._played(rows.mixture[..., 0, 0])[..., None]
            combined, reached = self._combine(q_choice, mixture), rows.during(slice(1, None))
            if scouted:
                combined = q_choice.where(scouted.slot[..., None], combined)
                own = scouted.reward[..., None, None].where(scouted.slot[:, 1:], reached.intrinsic)
                reached = reached._replace(intrinsic=own, reward=reached.reward.expand_as(own))
            q_choice = returns.restrict(combined, allowed).expand_as(q)
            target = self.rescale(self._returns(q_choice, q_target, action, mixture[1:], reached, allowed))
            if gap := self._settings.action_gap:  # advantage learning, for the mixtures that have no bonus to go by
                best = returns.select(q_target[:-1], q_choice[:-1].argmax(-1))
                target -= gap * (self.beta[mixture[1:]] == 0) * (best - returns.select(q_target[:-1], action))
        return ((target - returns.select(q[:-1], action)) * ~rows.last[:-1]).flatten(2).squeeze(2)

    def _returns(
        self, q_choice: Tensor, q_target: Tensor, action: Tensor, mixture: Tensor, reached: Rows, allowed: Tensor | None
    ) -> Tensor:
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
            policy = returns.epsilon_greedy(q_choice, s.target_epsilon, allowed)
            return returns.retrace(self.unscale(q_target), policy, action, reached.probability, *steps, s.trace_lambda)
        value = self.unscale(returns.select(q_target[1:], q_choice[1:].argmax(-1)))
        if s.returns == "soft-watkins":
            kept = returns.near_greedy(returns.restrict(self.unscale(q_choice), allowed), action, s.trace_tolerance)
            return returns.peng(value, *steps[:2], steps[2] & kept, s.trace_lambda)
        if s.returns == "peng":
            return returns.peng(value, *steps, s.trace_lambda)
        return returns.n_step(value, *steps, s.n_step)

    def steady(self, errors: Tensor, drift: Tensor | None, rows: Rows, *, learn: bool = False) -> tuple[Tensor, Tensor]:
        """MEME's normalised errors and trust region (Kapturowski et al., arXiv 2209.07550).

        Args:
            errors: from `errors`.
            drift: [T + 1, B, V * A], how far the online outputs lie above the target network's; None for no region.
            rows: [T + 1, B].
            learn: move the running deviation, as only the learner does.

        Returns:
            The errors to prioritise by, and those to train on, both [T, B, V]. The second are 0 where Q has left the
            trust region and would go further.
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
        mean = super().loss(errors)
        if rows is None or not self._own_share or self._mixtures == 1:
            return mean
        squares = self._squares(errors)
        own = returns.select(squares.unflatten(2, (self._mixtures, -1)).sum(3), rows.mixture[1:]).sum(0)
        return mean.lerp(own, self._own_share)

    def greedy_logits(self, q: Tensor) -> Tensor:
        """Mixture 0's extrinsic values [..., A] in outputs [..., V * A], in deviations of their TD error if known."""
        deviation = self.deviation[0].clamp(min=MIN_DEVIATION) if self._tracks_deviation else 1
        return self._unfold(q)[..., 0, 0, :] / deviation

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


def td_of(agent: Agent) -> TemporalDifference:
    assert isinstance(agent.td, TemporalDifference)
    return agent.td
