"""One step of play as a function of tensors, from the environment's own observation to the action."""

from collections.abc import Callable
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ...agents.agent import Agent
from ...agents.batch import Rows
from ...agents.policy import Behaviour
from ...config.errors import BadInput
from ...envs.masks import KEY as MASK
from ...envs.observations import Reader
from .bonuses import SCORERS, Carried, State, Step, no_bonus


class Given:
    """One part of the observation, as an input of the graph."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.name = reader, ".".join(["observation", *reader.part.path])
        self.category = reader.part.reading == "category"
        self.dtype = np.dtype("int64" if self.category else "uint8" if reader.space.dtype == np.uint8 else "float32")

    def take(self, observation: Any) -> np.ndarray:
        return np.asarray(reduce(getitem, self.reader.path, observation), self.dtype).reshape(self.reader.space.shape)

    def flatten(self, value: Tensor) -> Tensor:
        """As its reader does, in float32."""
        space = self.reader.space
        if self.category:
            sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
            choices = np.concatenate(
                [start + np.arange(n) for start, n in zip(np.ravel(space.start), sizes, strict=True)]
            )
            owners = torch.tensor(np.repeat(np.arange(len(sizes)), sizes))
            return (value.reshape(-1)[owners] == torch.tensor(choices)).float()
        if axis := self.reader.part.height_axis:
            value = value.permute(axis, axis + 1, *(other for other in range(value.ndim) if other - axis not in (0, 1)))
        return value.float().reshape(-1)


class PolicyStep(nn.Module):
    """`example` names the inputs, in order, and holds those of an episode's first step. `outputs` names the outputs."""

    def __init__(self, agent: Agent, given: list[Given], mixture: int, bonus_statistics: dict[str, float]) -> None:
        super().__init__()
        self.agent, self.given = agent.eval().requires_grad_(False), given
        self._mixture, self._statistics = mixture, bonus_statistics
        self._policy = agent.algorithm.policy(agent, Behaviour.evaluated(agent.settings), 1, np.random.default_rng(0))
        self._score = _scorer(agent)
        self.example = {part.name: torch.tensor(np.zeros(part.reader.space.shape, part.dtype)) for part in given}
        self.example |= {MASK: torch.ones(agent.spec.actions, dtype=torch.int8)} if agent.spec.masked else {}
        self.example |= {"reward": torch.zeros(()), "previous_action": torch.tensor(0)}
        memory = self._step(self.example, Carried({}))[1]
        self._step(self.example, state := Carried({"state": torch.zeros_like(memory[0])} if memory.numel() else {}))
        self.state_names = list(state.after)
        self.example |= {name: state.before[name] for name in self.state_names}
        self.outputs = ["action", "q_values", *(f"next_{name}" for name in self.state_names)]

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        inputs = dict(zip(self.example, values, strict=True))
        with _Plainly():
            q = self._step(inputs, state := Carried(inputs))[0]
        # A graph cannot raise, so an empty mask gives an index that no action has.
        action = torch.where(inputs[MASK].float().sum() > 0, q.argmax(), len(q)) if MASK in inputs else q.argmax()
        return action, q, *(state.after[name] for name in self.state_names)

    def _step(self, inputs: State, state: Carried) -> tuple[Tensor, Tensor]:
        """The preferences [A], and the network's next state [1, ...]."""
        steps = state.read("steps", dtype=torch.int64)
        first, state.after["steps"] = steps == 0, steps + 1
        parts = [part.flatten(inputs[part.name]) for part in self.given]
        features = self.agent.inputs(torch.cat([*parts, inputs[MASK].float()] if MASK in inputs else parts)[None])
        action, reward = inputs["previous_action"], inputs["reward"] * ~first
        intrinsic = self._score(self.agent.bonus, Step(features, first, action, reward, self._statistics), state)
        no = torch.tensor(False)
        row = Rows(
            reward * self.agent.settings.learner.reward_factor,
            intrinsic,
            torch.ones(()),
            action,
            torch.tensor(self._mixture),
            first,
            no,
            no,
        )
        carries = "state" in state.before
        before = state.before["state"][None] if carries else self._policy.state
        q, after = self._policy.prefer(features, Rows(*(field.reshape(1, 1) for field in row)), before)
        state.after |= {"state": after[0]} if carries else {}
        return q[0], after


def _scorer(agent: Agent) -> Callable[..., Tensor]:
    if not agent.settings.network.recurrent:  # it reads no rewards
        return no_bonus
    if type(agent.bonus) not in SCORERS:
        raise BadInput(
            f"This agent cannot be exported: its network reads the reward of the bonus {agent.settings.bonus.kind}, "
            "which has no ONNX form. Play it with ngu.api.load, or train with network.recurrent=false."
        )
    return SCORERS[type(agent.bonus)]


def _pool(image: Tensor, *arguments: Any) -> Tensor:
    return F.avg_pool2d(image[:, None], *arguments)[:, 0] if image.ndim == 3 else F.avg_pool2d(image, *arguments)


class _Plainly(TorchFunctionMode):
    """Spells out the operations that the exporter lacks."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _SPELLED.get(func, func)(*args, **(kwargs or {}))


_SPELLED: dict[Any, Any] = {
    Tensor.copysign: lambda size, sign: torch.where(sign < 0, -size.abs(), size.abs()),
    torch.column_stack: lambda parts: torch.cat([part.float().reshape(len(part), -1) for part in parts], dim=1),
    F.avg_pool2d: _pool,
    Tensor.cumsum: lambda x, *where, **how: (x.long() if x.dtype == torch.bool else x).cumsum(*where, **how),
}
