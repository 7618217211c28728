"""Central inference: one forward pass for the environments of several actors, on the learner's device."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..agents.agent import Agent
from ..agents.batch import Rows
from ..agents.inference import Reply, Request
from ..agents.policy import advance
from ..agents.returns import restrict
from ..config.device import gpu_memory_explained
from ..models.noisy import NoisyLinear
from .follower import FetchWeights, WeightClient
from .vitals import firing


class InferenceServer:
    def __init__(self, agent: Agent, fetch: FetchWeights) -> None:
        self._weights = WeightClient(agent, fetch)

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        """With the newest weights that it has found, which it looks for as often as an actor would."""
        weights = self._weights
        with gpu_memory_explained(weights.agent.settings, "actor.envs"):
            weights.tick()
            return [reply._replace(version=weights.version) for reply in answer(weights.agent, requests)]


def answer(agent: Agent, requests: Sequence[Request]) -> list[Reply]:
    """A reply to each, in order. One pass serves all, unless a state that has yet to grow needs another."""
    alike: dict[object, list[int]] = defaultdict(list)
    for index, request in enumerate(requests):
        alike[request.state.shape[1:], len(request.noise)].append(index)
    replies: dict[int, Reply] = {}
    for indices in alike.values():
        replies.update(zip(indices, _forward(agent, [requests[index] for index in indices]), strict=True))
    return [replies[index] for index in range(len(requests))]


@torch.inference_mode()
def _forward(agent: Agent, requests: list[Request]) -> list[Reply]:
    def joined(arrays: Sequence[np.ndarray]) -> Tensor:
        return torch.as_tensor(np.concatenate(arrays), device=agent.device)

    observations, rows, mixtures, states, noises, watches = zip(*requests, strict=True)
    layers = [layer for layer in agent.q.head.modules() if isinstance(layer, NoisyLinear)]
    noise = dict(zip(layers, map(joined, zip(*noises, strict=True)), strict=False)) or None
    features = agent.inputs(joined(observations))
    with firing(agent.q, any(watches)) as fired:
        hidden, state = advance(agent, features, Rows.of(np.concatenate(rows)[None], agent.device), joined(states))
        outputs = agent.q.head(hidden, noise)
    q = restrict(agent.td.preferences(outputs, joined(mixtures)), agent.inputs.allowed(features))
    ends = np.cumsum([len(own) for own in rows])[:-1]
    parts = (np.split(whole.cpu().numpy(), ends) for whole in (outputs, q, state))
    return list(map(Reply, *parts, (fired if watch else {} for watch in watches)))
