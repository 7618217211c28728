"""NGU's bonus for an agent of your own."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import ArrayLike
from safetensors import SafetensorError

from ..agents.agent import dump_tensors, load_parts
from ..config.errors import BadInput
from ..config.resolve import resolve
from ..config.text import flatten
from ..envs.gym import translators
from ..memory.bonus import Transitions
from ..memory.kinds import make_bonus
from ..models.inputs import Inputs
from ..tracking.files import write_atomically, writing


class NGUBonus:
    """The episodic memories of `envs` environments, and the embedding and RND networks that they share, on the CPU.

    `settings` may change the sections `bonus` and `network`, as in `{"bonus.lifelong": False}`. An observation is in
    the form of `observation_space`, and an action is a number from 0.
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        envs: int = 1,
        *,
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
    ) -> None:
        self._envs, resolved = envs, resolve("", flatten(settings or {}), atari=False)
        self._flat, actions = translators(observation_space, action_space, resolved.readings)
        if resolved.network.scenes or not resolved.bonus.enabled:
            raise BadInput("NGUBonus takes no network.scenes, and needs bonus.episodic or bonus.lifelong.")
        if resolved.bonus.rescore:
            raise BadInput("NGUBonus has no replay to rescore. Leave bonus.rescore out.")
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self._inputs = Inputs(self._flat.describe(actions.count), resolved.network)
            self._bonus = make_bonus(self._inputs, actions.count, resolved)
        self._networks = torch.nn.ModuleDict({"inputs": self._inputs, "bonus": self._bonus})
        self._scorer = self._bonus.scorer(envs)
        trained = [weight for weight in self._bonus.parameters() if weight.requires_grad]
        self._optimiser = torch.optim.Adam(trained, resolved.bonus.learning_rate)

    @torch.no_grad()
    def reward(self, observations: Sequence[Any] | np.ndarray, first: ArrayLike) -> np.ndarray:
        """The bonus [envs] for arriving at one observation in each environment, which its memory then holds.

        `first` [envs] marks the observations that open an episode. They empty their memory, and earn 0.
        """
        if len(observations) != self._envs:
            raise BadInput(f"reward takes one observation for each of {self._envs} envs, not {len(observations)}.")
        return self._scorer.score(self._features(observations), np.broadcast_to(first, self._envs).astype(bool))[0]

    def update(
        self, before: Sequence[Any] | np.ndarray, actions: ArrayLike, after: Sequence[Any] | np.ndarray
    ) -> dict[str, float]:
        """One gradient step on n transitions. Returns the losses and the inverse model's accuracy."""
        return self._learn(self._features(before), actions, self._features(after))

    def save(self, file: str | Path) -> None:
        """Write the networks, the optimiser and the running statistics as safetensors. The memories are left out."""
        tensors = {f"networks:{name}": value for name, value in self._networks.state_dict().items()}
        for index, state in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser {index}:{name}": value for name, value in state.items()}
        for name, value in self._scorer.statistics().items():
            tensors[f"statistics:{name}"] = torch.tensor(value, dtype=torch.float64)
        with writing(Path(file), "file"):
            write_atomically(Path(file), dump_tensors(tensors))

    def load(self, file: str | Path) -> None:
        """Take up what `save` wrote for the same spaces and settings, and any number of environments."""
        try:
            parts = load_parts(Path(file).read_bytes())
        except (OSError, SafetensorError) as error:
            raise BadInput(f"Cannot read a saved bonus from {file}: {error}. Give a file that save wrote.") from None
        ours, theirs = ({k: v.shape for k, v in t.items()} for t in (self._networks.state_dict(), parts["networks"]))
        if odd := sorted(name for name, _ in ours.items() ^ theirs.items()):
            raise BadInput(
                f"{file} holds no bonus for these spaces and settings: {odd[0]} differs. "
                "Give a file that save wrote, and build the bonus as it was then."
            )
        self._networks.load_state_dict(parts["networks"])
        states = {int(part.split()[1]): state for part, state in parts.items() if part.startswith("optimiser ")}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": states})
        self._scorer.restore({name: value.item() for name, value in parts["statistics"].items()})
        self._scorer.refresh()

    def _learn(self, before: torch.Tensor, actions: ArrayLike, reached: torch.Tensor) -> dict[str, float]:
        """On features [n, F]."""
        action = torch.as_tensor(np.asarray(actions, np.int64))
        self._inputs.update(reached)
        valid = torch.ones_like(action, dtype=torch.bool)
        loss, figures = self._bonus.loss(Transitions(before, action, reached, valid))
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        return {name: value.item() for name, value in figures.items() if value.ndim == 0}

    def _features(self, observations: Sequence[Any] | np.ndarray) -> torch.Tensor:
        return self._stack([self._flat.observation(each) for each in observations])

    def _stack(self, flat: Sequence[np.ndarray]) -> torch.Tensor:
        """Features [n, F] of n flat observations."""
        return self._inputs(torch.from_numpy(np.stack(flat)))
