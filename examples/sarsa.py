"""An algorithm of your own: Expected Sarsa(lambda), which learns the value of a softmax policy.

ngu train CartPole-v1 --agent sarsa:Sarsa --set sarsa.temperature=0.05
"""

from dataclasses import replace
from typing import Annotated

import torch
from pydantic import Field

from ngu.agents import returns
from ngu.agents.algorithm import Algorithm
from ngu.agents.loss import Loss, Outcome
from ngu.config.settings import Section


class SarsaSettings(Section):
    """Expected Sarsa."""

    temperature: Annotated[float, Field(gt=0)] = 0.01
    """Of the softmax over the Q-values. Near 0, this is Q-learning."""


class Sarsa(Algorithm):
    preset = {"like": "noisy-dqn", "learner": {"returns": "peng"}}
    sections = {"sarsa": SarsaSettings}

    def loss(self, agent, noise):
        return SarsaLoss(agent, noise)


class SarsaLoss(Loss):
    def __call__(self, batch):
        agent, settings = self._agent, self._agent.settings
        batch = replace(batch, rows=agent.td.normalise(batch.rows, learn=True))
        features = agent.inputs(batch.observation)  # [burn-in + T + 1, B, F]
        q = agent.q.head(self.unroll(agent.q, agent.inputs.scale(features), batch), self._noise)  # [T + 1, B, A]
        rows = batch.rows.during(slice(settings.replay.burn_in, None))
        reached = rows.during(slice(1, None))  # [T, B]: what each transition arrives at
        with torch.no_grad():
            allowed = agent.inputs.allowed(features[settings.replay.burn_in + 1 :])  # None without a mask
            policy = returns.restrict(q[1:] / settings.sarsa.temperature, allowed).softmax(-1)
            value = (policy * agent.td.unscale(q[1:])).sum(-1)
            discount = settings.mixtures.gamma_exploit * ~reached.terminal
            target = returns.peng(value, reached.reward, discount, ~reached.last, settings.learner.trace_lambda)
        errors = (agent.td.rescale(target) - returns.select(q[:-1], reached.action)) * ~rows.last[:-1]
        loss = (agent.td.loss(errors) * batch.weights).mean()
        agent.inputs.update(features[-1])
        return Outcome(loss, agent.td.priorities(errors, rows), {"sarsa_loss": loss})
