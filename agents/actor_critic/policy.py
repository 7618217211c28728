"""Acting by a policy's probabilities."""

import numpy as np
import torch
from torch import Tensor

from ...models.heads import Draw, Noise, draw
from ..agent import Agent
from ..policy import Behaviour, Decision, GreedyPolicy


class SoftmaxPolicy(GreedyPolicy):
    """Samples from the network's logits. Each environment's noise is held for a rollout of `replay.length` steps."""

    def __init__(self, agent: Agent, behaviour: Behaviour, envs: int, random: np.random.Generator) -> None:
        super().__init__(agent, behaviour, envs, random)
        self._steps = 0
        self._held: Draw | None = None

    @property
    def noise(self) -> Noise:
        """That of the last `act`."""
        return self._held

    def _judge(self, hidden: Tensor, mixture: Tensor) -> tuple[Tensor, Tensor]:
        if self._noise is not None and self._steps % self._agent.settings.replay.length == 0:
            with torch.inference_mode(False):  # the rollout's gradients pass through it
                self._held = draw(self._agent.q.head, len(hidden), self._noise)
        self._steps += 1
        outputs = self._agent.q.head(hidden, self._held)
        return outputs, outputs[:, :-1]

    def _choose(self, q: np.ndarray) -> Decision:
        if not self._behaviour.samples:
            return super()._choose(q)
        action = (q + self._random.gumbel(size=q.shape)).argmax(1)
        return Decision(action, torch.from_numpy(q).softmax(1).numpy()[np.arange(len(q)), action], q)
