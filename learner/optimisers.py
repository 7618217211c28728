"""Which optimiser trains which weights."""

from collections.abc import Iterable

import torch
from torch import Tensor

from ..agents.agent import Agent
from .muon import Muon


class Optimisers:
    """Clips and steps the Q-network and each network of the bonus separately."""

    def __init__(self, agent: Agent, others: Iterable[torch.optim.Optimizer] = ()) -> None:
        """`others` are the algorithm's own."""
        s = agent.settings.learner
        self._max_norm = s.max_gradient_norm
        self._names: dict[Tensor, str] = {
            weight: name for name, weight in agent.named_parameters() if weight.requires_grad
        }
        self._networks = {
            name: [weight for weight in network.parameters() if weight.requires_grad]
            for name, network in [("q", agent.q), *agent.bonus.named_children()]
        } | {"bonus": list(agent.bonus.parameters(recurse=False))}
        q = {name: weight for name, weight in agent.q.named_parameters() if weight.requires_grad}
        hidden = [q.pop(name) for name in list(q) if s.optimiser == "muon" and _is_hidden_matrix(name, q[name])]
        pause = agent.bonus.pause()
        paused = set(pause.weights if pause else ())
        bonus = [weight for weight in agent.bonus.parameters() if weight.requires_grad and weight not in paused]
        groups = [{"params": list(q.values())}, {"params": bonus, "lr": agent.settings.bonus.learning_rate}]
        self._all: list[torch.optim.Optimizer] = [
            torch.optim.Adam(
                groups,
                s.learning_rate,
                eps=s.adam_epsilon,
                fused=True,
                capturable=agent.inputs.gain.is_cuda and agent.settings.network.shortcuts,
            )
        ]
        if pause:
            adam = torch.optim.Adam([groups[1] | {"params": pause.weights}], **self._all[0].defaults)
            adam.found_inf = pause.now  # pyright: ignore[reportAttributeAccessIssue]  # as a gradient scaler skips steps
            self._all.append(adam)
        if hidden:
            self._all.append(Muon(hidden, s.learning_rate * s.muon_factor, s.weight_decay))
        self._all += others

    def backward(self, loss: Tensor) -> dict[str, Tensor]:
        """Compute the gradients, and `clip`."""
        for optimiser in self._all:
            optimiser.zero_grad()
        loss.backward()
        return self.clip()

    def clip(self) -> dict[str, Tensor]:
        """Returns each network's gradient norm from before the clip."""
        return {
            f"{name}_gradient_norm": torch.nn.utils.clip_grad_norm_(weights, self._max_norm)
            for name, weights in self._networks.items()
            if any(weight.grad is not None for weight in weights)
        }

    def step(self) -> None:
        for optimiser in self._all:
            optimiser.step()

    def tensors(self) -> dict[str, Tensor]:
        """The state, keyed `weight name/state name`."""
        return {
            f"{self._names[weight]}/{key}": value
            for optimiser in self._all
            for weight, state in optimiser.state.items()
            for key, value in state.items()
        }

    def load(self, tensors: dict[str, Tensor]) -> None:
        for optimiser in self._all:
            for weight in (weight for group in optimiser.param_groups for weight in group["params"]):
                for key, value in tensors.items():
                    name, _, field = key.partition("/")
                    if name == self._names[weight]:
                        # Fused Adam pairs values up by address, so its state must be laid out like the weight.
                        laid_out = torch.empty_like(weight).copy_(value) if value.ndim else value.to(weight.device)
                        optimiser.state[weight][field] = laid_out


def _is_hidden_matrix(name: str, weight: Tensor) -> bool:
    return weight.ndim > 1 and ".output." not in name and not name.endswith("sigma")
