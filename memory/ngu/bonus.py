"""The Never Give Up bonus: episodic novelty, multiplied by lifelong novelty."""

import copy
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor

from ...config.errors import NotFinite
from ...config.method import Unread
from ...config.settings import BonusSettings, Settings
from ...models.embedding import InverseDynamics
from ...models.inputs import Inputs
from ...models.rnd import RND
from ..bonus import Bonus, Scorer, Transitions, inverse_figures, reads_only
from .episodic import EpisodicMemory, MeanDistance


def lifelong_multiplier(standardised_error: Tensor, limit: float) -> Tensor:
    """min(max(alpha, 1), L), with alpha = 1 + RND's `standardised_error` [N] (arXiv 2002.06038, equation 1)."""
    return (1 + standardised_error).clamp(1, limit)


def finite(embeddings: Tensor) -> np.ndarray:
    if not embeddings.isfinite().all():
        raise NotFinite("The embedding is NaN or infinite. Try a lower bonus.learning_rate.")
    return embeddings.cpu().numpy()


class ProductBonus(Bonus):
    """An episodic term, which is left to subclasses, times RND's multiplier."""

    settings: BonusSettings
    rnd: RND | None

    def loss(self, transitions: Transitions) -> tuple[Tensor, dict[str, Tensor]]:
        if self.rnd is None:
            return super().loss(transitions)
        error, share = self.rnd(self.inputs.whiten(transitions.after)), transitions.shares
        self.rnd.errors.update(torch.where(transitions.valid, error, error @ share))
        loss = error @ share / self.settings.width
        return loss, {"rnd_loss": loss}

    def surprise(self, features: Tensor) -> Tensor | None:
        """RND's multiplier [N] at features [N, F], if there is an RND."""
        if self.rnd is None:
            return None
        error = self.rnd.standardise(self.rnd(self.inputs.whiten(features)))
        return lifelong_multiplier(error, self.settings.max_multiplier)

    def pay(
        self, episodic: np.ndarray | None, features: Tensor, first: np.ndarray, rarity: Tensor | None = None
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """What `Scorer.score` returns, given the episodic term [N] if there is one. `rarity` replaces RND."""
        parts = {} if episodic is None else {"episodic_reward": episodic.clip(max=self.settings.max_episodic)}
        if (rarity := self.surprise(features) if rarity is None else rarity) is not None:
            parts["multiplier"] = rarity.clamp(1, self.settings.max_multiplier).cpu().numpy()
        multiplier = parts.get("multiplier", 1.0)
        # With no episodic term, the multiplier's floor of 1 would pay for merely staying alive.
        reward = np.where(first, 0.0, multiplier - 1 if episodic is None else parts["episodic_reward"] * multiplier)
        return reward, parts | {"intrinsic_reward": reward}


class NGUBonus(ProductBonus):
    def __init__(self, inputs: Inputs, actions: int, settings: Settings) -> None:
        super().__init__(inputs)
        self.settings = settings.bonus
        self.inverse = InverseDynamics(inputs, actions, settings) if self.settings.episodic else None
        if self.inverse is not None and not self.settings.learn_embedding:
            self.inverse.embed.requires_grad_(False)  # the classifier still learns, to show what the embedding holds
        self.rnd = RND(inputs, settings) if self.settings.lifelong else None

    @classmethod
    def unread(cls, settings: Settings) -> Iterator[Unread]:
        s, memory = settings.bonus, "neighbours memory_size kernel_epsilon max_episodic"
        episodic = f"embedding_size learn_embedding embedding_refresh_steps {memory}" * s.episodic
        yield reads_only(settings, f"episodic lifelong width {episodic} {'max_multiplier error_horizon' * s.lifelong}")

    def scorer(self, envs: int) -> Scorer:
        return NGUScorer(self, envs)

    def loss(self, transitions: Transitions) -> tuple[Tensor, dict[str, Tensor]]:
        total, logged = super().loss(transitions)
        if self.inverse is not None:
            logits = self.inverse(self.inputs.scale(transitions.before), self.inputs.scale(transitions.after))
            logged = inverse_figures(logits, transitions) | logged
            total = total + logged["inverse_loss"]
        return total, logged


class NGUScorer(Scorer):
    def __init__(self, bonus: NGUBonus, envs: int) -> None:
        self._bonus = bonus
        s = self._settings = bonus.settings
        self._memory = EpisodicMemory(envs, s.embedding_size, s.memory_size, s.neighbours, s.kernel_epsilon)
        self.refresh()

    def refresh(self) -> None:
        # Stored embeddings compare well only with ones from the same weights, so these change rarely.
        inverse = self._bonus.inverse
        self._frozen = None if inverse is None else copy.deepcopy((self._bonus.inputs, inverse.embed))
        self._age = 0

    def score(self, features: Tensor, first: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        if self._age >= self._settings.embedding_refresh_steps:
            self.refresh()
        self._age += 1
        if self._frozen is None:
            return self._bonus.pay(None, features, first)
        inputs, embed = self._frozen
        return self._bonus.pay(self._memory.visit(finite(embed(inputs.scale(features))), first), features, first)

    def restart(self, features: Tensor, envs: np.ndarray) -> None:
        """Open episodes at features [n, F] in the environments that `envs` [N] marks, while the others stand still."""
        if self._frozen is not None:
            inputs, embed = self._frozen
            self._memory.restart(envs, finite(embed(inputs.scale(features))))

    def statistics(self) -> dict[str, float]:
        return {f"distance_{key}": value for key, value in asdict(self._memory.distance).items()}

    def restore(self, statistics: dict[str, float]) -> None:
        self._memory.distance = MeanDistance(statistics.get("distance_mean", 0), statistics.get("distance_count", 0))
