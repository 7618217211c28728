"""Central inference: one forward pass for the environments of several actors, on the learner's device."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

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
from ..models.recorded import Recorded
from .follower import FetchWeights, WeightClient
from .vitals import firing, on_host

Pass = Callable[..., tuple[Tensor, Tensor, Tensor, dict[int, Tensor]]]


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


class Attendant:
    """Answers one player, whose requests keep their shapes. So a GPU can replay the pass as a graph."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._passes: dict[object, Pass] = {}

    def __call__(self, request: Request) -> Reply:
        key, agent = (request.state.shape, len(request.noise), request.watch), self._agent
        if key not in self._passes:
            work = partial(_pass, agent, request.watch)
            self._passes[key] = Recorded(work, "Acting") if agent.settings.records(agent.device.type) else work
        return _forward(agent, [request], self._passes[key])[0]


@torch.inference_mode()
def _forward(agent: Agent, requests: list[Request], run: Pass | None = None) -> list[Reply]:
    def joined(arrays: Sequence[np.ndarray]) -> Tensor:
        return torch.as_tensor(np.concatenate(arrays), device=agent.device)

    observations, rows, mixtures, states, noises, watches = zip(*requests, strict=True)
    arrays = map(joined, (observations, mixtures, states, *zip(*noises, strict=True)))
    run = run or partial(_pass, agent, any(watches))
    *results, fired = run(*Rows.of(np.concatenate(rows)[None], agent.device), *arrays)
    ends, fired = np.cumsum([len(own) for own in rows])[:-1], on_host(fired)
    parts = (np.split(whole.cpu().numpy(), ends) for whole in results)
    return list(map(Reply, *parts, (fired if watch else {} for watch in watches)))


def _pass(agent: Agent, watch: bool, *given: Tensor) -> tuple[Tensor, Tensor, Tensor, dict[int, Tensor]]:
    """From the fields of a `Request`, its rows' first, to those of a `Reply`."""
    rows, (observation, mixture, state, *noises) = Rows(*given[: len(Rows._fields)]), given[len(Rows._fields) :]
    layers = [layer for layer in agent.q.head.modules() if isinstance(layer, NoisyLinear)]
    features = agent.inputs(observation)
    with firing(agent.q, watch) as fired:
        hidden, state = advance(agent, features, rows, state)
        outputs = agent.q.head(hidden, dict(zip(layers, noises, strict=False)) or None)
    return outputs, restrict(agent.td.preferences(outputs, mixture), agent.inputs.allowed(features)), state, fired
