"""A3C's loss (Mnih et al., arXiv 1602.01783), and its gradients as a message from an actor to the learner."""

from dataclasses import replace

import torch
from torch import Tensor

from ...models.heads import Noise
from .. import returns
from ..agent import Agent, dump_tensors, load_parts
from ..batch import Batch, Rows
from ..loss import Loss, unroll
from .algorithm import ActorCriticSettings

FORBIDDEN_LOGIT = -1e30  # its probability is 0, and its term of the entropy 0 and not NaN


def actor_critic_loss(
    agent: Agent, outputs: Tensor, rows: Rows, allowed: Tensor | None = None
) -> tuple[Tensor, dict[str, Tensor]]:
    """-log pi(a_t) A_t + c_v A_t^2 - c_H H(pi), with A_t = h(G_t) - V(x_t) (the paper's algorithm S3 and section 4).

    Args:
        agent: gives the weights c_v and c_H, the discount, and the rescaling h.
        outputs: [T + 1, B, A + 1], the logits and then the value.
        rows: [T + 1, B].
        allowed: [T + 1, B, A], the actions that the policy is over. None allows all.

    Returns:
        The loss, summed over time and averaged over B; and the mean of each term.
    """
    settings, reached, real = agent.settings, rows.during(slice(1, None)), ~rows.last[:-1]
    logits = returns.restrict(outputs[:-1, :, :-1], None if allowed is None else allowed[:-1], FORBIDDEN_LOGIT)
    log_policy, value = logits.log_softmax(-1), outputs[..., -1]
    with torch.no_grad():
        steps = reached.reward, settings.mixtures.gamma_exploit * ~reached.terminal, ~reached.last
        target = agent.td.rescale(returns.peng(agent.td.unscale(value[1:]), *steps, settings.learner.trace_lambda))
    advantage = target - value[:-1]
    terms = {
        "policy_loss": -returns.select(log_policy, reached.action) * advantage.detach(),
        "value_loss": advantage.square(),
        "entropy": -(log_policy.exp() * log_policy).sum(-1),
        "value_mean": value[:-1],
    }
    sums, s = {name: (term * real).sum() for name, term in terms.items()}, ActorCriticSettings.of(settings)
    loss = sums["policy_loss"] + s.value_weight * sums["value_loss"] - s.entropy_weight * sums["entropy"]
    return loss / real.shape[1], {name: total.detach() / real.sum().clamp(min=1) for name, total in sums.items()}


def pack_gradients(agent: Agent, rollout: Batch, noise: Noise) -> bytes:
    """The gradients for a rollout that was played under `noise`, with what the learner's normalisers must see."""
    burn_in, features = agent.settings.replay.burn_in, agent.inputs(rollout.observation)
    scaled = replace(rollout, rows=agent.td.normalise(rollout.rows))
    outputs = agent.q.head(unroll(agent.q, agent.inputs.scale(features), scaled, burn_in), noise)
    allowed = agent.inputs.allowed(features[burn_in:])
    loss, logged = actor_critic_loss(agent, outputs, scaled.rows.during(slice(burn_in, None)), allowed)
    names, weights = zip(*_trained(agent).items(), strict=True)
    gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
    tensors = dict(zip((f"gradient:{name}" for name in names), gradients, strict=True))
    tensors |= {f"logged:{name}": value for name, value in logged.items()}
    return dump_tensors(tensors | {"seen:features": features[-1], "seen:rewards": rollout.rows.reward})


def unpack_gradients(agent: Agent, blob: bytes) -> dict[str, Tensor]:
    """Put them on the agent's weights, and update its normalisers. Returns the figures to log."""
    parts, device = load_parts(blob), agent.inputs.gain.device
    for name, weight in _trained(agent).items():
        weight.grad = torch.empty_like(weight).copy_(parts["gradient"][name])  # laid out as fused Adam needs
    agent.inputs.update(parts["seen"]["features"].to(device))
    agent.td.learn_scale(agent.td.compress(parts["seen"]["rewards"].to(device)))
    return {name: value.to(device) for name, value in parts["logged"].items()}


class ActorsLoss(Loss):
    """The actors work it out, and the learner takes their gradients."""

    def receive(self, blob: bytes) -> dict[str, Tensor]:
        return unpack_gradients(self._agent, blob)


def _trained(agent: Agent) -> dict[str, Tensor]:
    return {name: weight for name, weight in agent.q.named_parameters() if weight.requires_grad}
