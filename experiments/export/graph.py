"""One step of play as a function of tensors, from the environment's own observation to the action."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ...agents.agent import Agent
from ...agents.batch import Rows
from ...agents.policy import Behaviour
from ...config.errors import BadInput
from ...envs.masks import KEY as MASK
from ...envs.readers import IdReader, Reader
from ...envs.readings import bounds_of
from .bonuses import SCORERS, Carried, State, Step, no_bonus


class Given:
    """One part of the observation, as an input of the graph."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.name = reader, ".".join(["observation", *reader.part.path])
        part, space = reader.part, reader.space
        self.text, self.category = part.reading == "text", part.reading == "category" and not part.ids
        whole = "int64" if part.ids or self.category else "float32"
        self.dtype = np.dtype("uint8" if space.dtype == np.uint8 and not (self.text or self.category) else whole)
        self.shape = (part.tokens,) if self.text else space.shape
        self.blank = np.full(self.shape, part.ids[0] if part.ids else 0, self.dtype)
        if self.category:
            ranges = [np.arange(low, high + 1) for low, high in zip(*map(np.ravel, bounds_of(space)), strict=True)]
            self._choices = torch.tensor(np.concatenate(ranges))
            self._owners = torch.tensor(np.repeat(np.arange(len(ranges)), list(map(len, ranges))))

    def take(self, observation: Any) -> np.ndarray:
        value = self.reader.take(observation)
        value = self.reader.ids(value) if isinstance(self.reader, IdReader) else value
        return np.asarray(value, self.dtype).reshape(self.shape)

    def flatten(self, value: Tensor) -> Tensor:
        """As its reader does, in float32."""
        if self.category:
            return (value.reshape(-1)[self._owners] == self._choices).float()
        if axis := self.reader.part.height_axis:
            value = value.permute(axis, axis + 1, *(other for other in range(value.ndim) if other - axis not in (0, 1)))
        if isinstance(self.reader, IdReader):
            ids = value.long().reshape(-1, 1) - self.reader.least
            value = ids // torch.tensor([256**place for place in range(self.reader.block.digits)]) % 256
        return value.float().reshape(-1)


class PolicyStep(nn.Module):
    """`example` names the inputs, in order, and holds those of an episode's first step. `outputs` names the outputs."""

    def __init__(self, agent: Agent, given: list[Given], mixture: int, bonus_statistics: dict[str, float]) -> None:
        super().__init__()
        self.agent, self.given = agent.eval().requires_grad_(False), given
        self._mixture, self._statistics = mixture, bonus_statistics
        self._policy = agent.algorithm.policy(agent, Behaviour.evaluated(agent.settings), 1, np.random.default_rng(0))
        self._score = _scorer(agent)
        self.example = {part.name: torch.tensor(part.blank) for part in given}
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
