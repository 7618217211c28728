"""Value rescaling and multi-step targets, as pure functions.

Time comes first. For T transitions, Q arrays are [T + 1, ..., A] and all else is [T, ...]. `discount` is 0
where a transition terminates. `goes_on` is False where the next transition belongs to no episode or another
one: the return then bootstraps, as it does at the end of the sequence. Q-values here are on the reward's scale.
"""

import torch
from torch import Tensor

RESCALE_EPSILON = 1e-3


def rescale(z: Tensor) -> Tensor:
    """h(z) = sign(z) (sqrt(|z| + 1) - 1) + e z (Pohlen et al., arXiv 1805.11593), for values z of any shape.

    This form keeps its digits near 0.
    """
    return z / ((z.abs() + 1).sqrt() + 1) + RESCALE_EPSILON * z


def unscale(z: Tensor) -> Tensor:
    """The inverse of `rescale`. With v = sqrt(|x| + 1) - 1, it solves e v^2 + (1 + 2e) v = |z|."""
    b = 1 + 2 * RESCALE_EPSILON
    v = 2 * z / (b + (b * b + 4 * RESCALE_EPSILON * z.abs()).sqrt())
    return v * (v.abs() + 2)


def select(values: Tensor, action: Tensor) -> Tensor:
    """values [..., A] at action [...]."""
    return values.gather(-1, action[..., None]).squeeze(-1)


def restrict(values: Tensor, allowed: Tensor | None, floor: float = -torch.inf) -> Tensor:
    """values [..., A], with `floor` for each action that is not `allowed` [..., A]. None allows all."""
    return values if allowed is None else values.masked_fill(~allowed, floor)


def epsilon_greedy(q: Tensor, epsilon: float, allowed: Tensor | None = None) -> Tensor:
    """Probabilities [..., A] for values q [..., A]: the `allowed` share `epsilon`, and their best gets the rest."""
    if allowed is not None:
        best = torch.zeros_like(q).scatter_(-1, restrict(q, allowed).argmax(-1, keepdim=True), 1 - epsilon)
        return best + epsilon * allowed / allowed.sum(-1, keepdim=True)
    floor = epsilon / q.shape[-1]
    return torch.full_like(q, floor).scatter_(-1, q.argmax(-1, keepdim=True), 1 - epsilon + floor)


def retrace(
    q: Tensor,
    policy: Tensor,
    action: Tensor,
    behaviour: Tensor,
    reward: Tensor,
    discount: Tensor,
    goes_on: Tensor,
    trace_lambda: float,
) -> Tensor:
    """Retrace's targets [T, ...] (Munos et al., arXiv 1606.02647, equation 3, as a recursion).

        G_t = r_t + discount_t (V_{t+1} + c_{t+1} (G_{t+1} - Q(x_{t+1}, a_{t+1})))
        V_t = sum_a pi(a | x_t) Q(x_t, a)        c_t = lambda min(1, pi(a_t | x_t) / mu_t)

    Args:
        q: [T + 1, ..., A], the target network's values Q.
        policy: [T + 1, ..., A], pi.
        action: [T, ...], a_t.
        behaviour: [T, ...], mu_t, the probability with which that action was taken.
        reward: [T, ...].
        discount: [T, ...], 0 where the transition terminates.
        goes_on: [T, ...], False where the return must bootstrap.
        trace_lambda: lambda.
    """
    assert q.shape == policy.shape
    assert len(q) == len(action) + 1 == len(reward) + 1
    trace = trace_lambda * (select(policy[:-1], action) / behaviour).clamp(max=1)
    next_trace = _next(trace) * goes_on
    value = (policy[1:] * q[1:]).sum(-1)
    base = reward + discount * (value - next_trace * _next(select(q[:-1], action)))
    return _accumulate(base, discount * next_trace)


def peng(value: Tensor, reward: Tensor, discount: Tensor, goes_on: Tensor, trace_lambda: float) -> Tensor:
    """The targets [T, ...] of Peng's Q(lambda) (Peng and Williams, Machine Learning 22, 1996), which cuts no trace.

        G_t = r_t + discount_t ((1 - lambda) V_{t+1} + lambda G_{t+1})

    Args:
        value: [T, ...], V_{t+1}, the value of the state that each transition reaches.
        reward: [T, ...].
        discount: [T, ...], 0 where the transition terminates.
        goes_on: [T, ...], False where the return must bootstrap.
        trace_lambda: lambda.
    """
    assert len(value) == len(reward)
    trace = trace_lambda * _next(torch.ones_like(reward)) * goes_on
    return _accumulate(reward + discount * (1 - trace) * value, discount * trace)


def near_greedy(q: Tensor, action: Tensor, tolerance: float) -> Tensor:
    """Whether Q(x, a) >= max Q(x) - kappa |max Q(x)| for the action after each transition, [T, ...].

    `peng` with its traces cut elsewhere is MEME's soft Watkins Q(lambda) (Kapturowski et al., arXiv 2209.07550).

    Args:
        q: [T + 1, ..., A].
        action: [T, ...].
        tolerance: kappa.
    """
    best = q[:-1].amax(-1)
    return _next(select(q[:-1], action) >= best - tolerance * best.abs())


def n_step(value: Tensor, reward: Tensor, discount: Tensor, goes_on: Tensor, n: int) -> Tensor:
    """n-step targets [T, ...] (Sutton and Barto, 2018, equation 7.1), shorter where an episode or the sequence ends.

        G_t = r_t + discount_t r_{t+1} + ... + (discount_t ... discount_{t+n-1}) V_{t+n}

    Args:
        value: [T, ...], V_{t+1}, the value of the state that each transition reaches.
        reward: [T, ...].
        discount: [T, ...], 0 where the transition terminates.
        goes_on: [T, ...], False where the return must bootstrap.
        n: the most rewards in a target.
    """
    assert len(value) == len(reward)
    goes_on = goes_on & _next(torch.ones_like(goes_on))
    target = reward + discount * value
    for _ in range(min(n, len(reward)) - 1):
        target = reward + discount * torch.where(goes_on, _next(target), value)
    return target


def _next(x: Tensor) -> Tensor:
    """x[t + 1], and 0 at the end."""
    return torch.cat([x[1:], torch.zeros_like(x[:1])])


def _accumulate(base: Tensor, carry: Tensor) -> Tensor:
    """G[t] = base[t] + carry[t] * G[t + 1]."""
    targets = [base[-1]]
    for base_t, carry_t in zip(base.unbind()[-2::-1], carry.unbind()[-2::-1], strict=True):
        targets.append(torch.addcmul(base_t, carry_t, targets[-1]))
    return torch.stack(targets[::-1])
