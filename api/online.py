"""NGU's bonus, trained on the steps that it scores."""

from collections import deque
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces

from ..config.errors import BadInput
from ..envs.masks import choices_of
from ..memory.ngu.bonus import NGUScorer
from .bonus import NGUBonus


class OnlineBonus(NGUBonus):
    """Follows N environments. Observations and actions are in the form of their spaces, one for each environment."""

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        envs: int,
        *,
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        train_every: int = 64,
        batch_size: int = 64,
        buffer_size: int = 5000,
    ) -> None:
        counts = {"seed": (seed, 0), "train_every": (train_every, 1), "batch_size": (batch_size, 1)}
        for name, (value, least) in (counts | {"buffer_size": (buffer_size, batch_size)}).items():
            if not isinstance(value, Integral) or value < least:
                raise BadInput(f"{name} cannot be {value!r}: it should be a whole number, at least {least}.")
        super().__init__(observation_space, action_space, envs, settings=settings, seed=int(seed))
        if not isinstance(self._scorer, NGUScorer):
            raise BadInput("The wrappers pay NGU's bonus alone. Leave bonus.kind out.")
        self._episodes = self._scorer
        self.figures: dict[str, float] = {}  # of the latest update
        self._choices, self._lowest = choices_of(action_space), np.ravel(getattr(action_space, "start", 0))
        self._train_every, self._batch_size = train_every, batch_size
        self._random, self._owed = np.random.default_rng(seed), 0
        self._recent: deque[tuple[np.ndarray, int, np.ndarray]] = deque(maxlen=int(buffer_size))
        self._latest: dict[int, np.ndarray] = {}  # each environment's observation, flat

    @torch.inference_mode(False)
    @torch.no_grad()
    def restart(self, observations: Iterable[Any], envs: np.ndarray) -> None:
        """Open an episode in the environments that `envs` [N] marks."""
        opened = {env: self._flat.observation(each) for env, each in enumerate(observations) if envs[env]}
        self._latest |= opened
        features = self._stack(list(opened.values()))
        unscaled = not self._inputs.moments.count
        if unscaled:  # raw values might give distances so large that their running mean would never recover
            self._inputs.update(features)
        if unscaled or envs.all():  # no memory holds an older embedding
            self._episodes.refresh()
        self._episodes.restart(features, envs)

    @torch.inference_mode(False)  # the caller's agent may be acting under it; this turns gradients on too
    def step(self, actions: Iterable[Any], reached: Iterable[Any], first: np.ndarray, *, train: bool) -> np.ndarray:
        """The bonus [N] for arriving at `reached`. Where `first` [N] is set, that opens an episode and earns 0."""
        if len(self._latest) < len(first):
            raise gymnasium.error.ResetNeeded("Call reset on the wrapper, for all its environments, before step.")
        flat, statistics = [self._flat.observation(each) for each in reached], self._scorer.statistics()
        with torch.no_grad():
            bonus = self._scorer.score(self._stack(flat), first)[0].astype(np.float64)
        if train:
            steps = zip(enumerate(actions), flat, first, strict=True)
            self._train([(self._latest[env], self._index(a), after) for (env, a), after, opens in steps if not opens])
        elif self._optimiser.state:  # an untrained bonus has yet to learn its mean distance
            self._scorer.restore(statistics)
        self._latest = dict(enumerate(flat))
        return bonus

    def _train(self, transitions: list[tuple[np.ndarray, int, np.ndarray]]) -> None:
        self._recent.extend(transitions)
        updates, self._owed = divmod(self._owed + len(transitions), self._train_every)
        for _ in range(updates if len(self._recent) >= self._batch_size else 0):
            picked = self._random.integers(len(self._recent), size=self._batch_size).tolist()
            before, actions, after = zip(*(self._recent[index] for index in picked), strict=True)
            self.figures = self._learn(self._stack(before), actions, self._stack(after))

    def _index(self, action: Any) -> int:
        choices = np.ravel(action.tolist() if torch.is_tensor(action) else action).astype(np.int64) - self._lowest
        return int(np.ravel_multi_index(tuple(choices), self._choices))
