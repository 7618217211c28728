"""The Q loss of a batch of sequences, and the transitions that the bonus trains on."""

import copy
from dataclasses import replace

import torch
from torch import Tensor, nn

from ...memory.bonus import Transitions
from ..agent import Agent
from ..batch import Batch, Rows
from ..imitation.loss import imitation_loss, with_other_states
from ..loss import STATISTICS_STRIDE, Loss, Outcome
from .emphasis import emphasis, emphasised_weights
from .scout import Scout
from .td import td_of


class SequenceLoss(Loss):
    """The Q loss, with burn-in and perhaps double Q, plus the bonus's own."""

    def __init__(self, agent: Agent, noise: torch.Generator) -> None:
        super().__init__(agent, noise)
        self.capturable = not agent.settings.own_parts
        # A target that is copied after every update is the online network, and needs no unroll of its own.
        separate = agent.settings.learner.target_period > 1
        self.target = copy.deepcopy(agent.q).requires_grad_(False) if separate else None
        self._scout = Scout(agent) if agent.settings.scouts else None

    def __call__(self, batch: Batch) -> Outcome:
        agent, td = self._agent, td_of(self._agent)
        batch = replace(with_other_states(batch), rows=td.normalise(batch.rows, learn=True))
        features = agent.inputs(batch.observation)
        scaled = agent.inputs.scale(features)
        rows = batch.rows.during(slice(self._burn_in, None))
        trained = features[self._burn_in :]
        if (fresh := agent.bonus.rescore(trained, rows.action[1:], ~rows.last[:-1])) is not None:
            rows = rows._replace(intrinsic=torch.cat([rows.intrinsic[:1], fresh]))

        hidden = self.unroll(agent.q, scaled, batch)
        q = agent.q.head(hidden, self._noise)
        with torch.no_grad():
            double = agent.settings.learner.double_q
            q_choice = agent.q.head(hidden, self._noise) if double and agent.settings.noise.enabled else q
            drift = None
            if self.target is None or agent.settings.learner.trust_region:
                q_target = agent.q.head(hidden, self._noise)
                if self.target is not None:  # compared without noise, which is no drift
                    drift = agent.q.head(hidden) - self.target.head(self.unroll(self.target, scaled, batch))
            else:
                q_target = self.target.head(self.unroll(self.target, scaled, batch), self._noise)
        allowed = agent.inputs.allowed(trained)
        scouted = self._scout and self._scout(batch, trained)
        errors = td.errors(q, q_choice if double else q_target, q_target, rows, allowed, scouted)
        errors, trusted = td.steady(errors, drift, rows, learn=True)
        if scouted:
            errors, trusted = scouted.weigh(errors), scouted.weigh(trusted)
        priorities, weights = td.priorities(errors, rows), batch.weights
        if agent.settings.emphasises:
            factors = emphasis(agent, trained[-1])
            priorities, weights = priorities * factors, emphasised_weights(agent, batch, factors)
        q_loss = (td.loss(trusted, rows) * weights).mean()

        bonus_loss, logged = agent.bonus.loss(last_transitions(trained, rows, agent.settings.bonus.train_steps))
        if agent.bonus.wants_random_actions:
            choices = agent.spec.actions if allowed is None else allowed[:-1].sum(-1)
            padded = self.capturable and not trained.is_cpu
            more, figures = agent.bonus.random_loss(*random_transitions(trained, rows, choices, padded=padded))
            bonus_loss, logged = bonus_loss + more, logged | figures
        agent.inputs.update(trained[::STATISTICS_STRIDE].flatten(0, 1))
        logged |= {"q_loss": q_loss / len(errors)} | td.means(q)
        loss = q_loss + bonus_loss
        if batch.marks is not None:
            total, logged["imitation_loss"] = imitation_loss(td.greedy_logits(q[:-1]), rows.action[1:], batch.marks)
            loss = loss + agent.settings.imitation.weight * total * weights.mean()
        return Outcome(loss, priorities, logged)

    def after_update(self, updates: int) -> None:
        if self._scout:
            self._scout.after_update(updates)
        if self.target is not None and updates % self._agent.settings.learner.target_period == 0:
            self.target.load_state_dict(self._agent.q.state_dict())

    def saved(self) -> dict[str, nn.Module]:
        return {} if self.target is None else {"target": self.target}


def last_transitions(features: Tensor, rows: Rows, count: int) -> Transitions:
    """The last `count` real transitions of each sequence in features [T + 1, B, F]."""
    real = ~rows.last[:-1]
    steps, sequences = (torch.arange(size, device=real.device) for size in real.shape)
    picked = torch.where(real, steps[:, None], -1).topk(min(count, len(real)), dim=0)
    t = picked.indices
    fields = features[t, sequences], rows.action[t + 1, sequences], features[t + 1, sequences], picked.values >= 0
    return Transitions(*(field.flatten(0, 1) for field in fields))


def random_transitions(
    features: Tensor, rows: Rows, actions: int | Tensor, *, padded: bool = False
) -> tuple[Transitions, Tensor]:
    """Those in features [T + 1, B, F] whose action was no likelier than in random play, and which are no repeat.

    If `padded`, the others stay among them as filler, so that their number is fixed.
    """
    picked = ~rows.last[:-1] & (rows.probability[1:] * actions < 1.001)
    fields = features[:-1], rows.action[1:], features[1:], picked, rows.action[1:] != rows.action[:-1]
    *transitions, fresh = (field.flatten(0, 1) if padded else field[picked] for field in fields)
    return Transitions(*transitions), fresh
