"""What an exploration bonus must offer. The base classes are the bonus that is always 0."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..config.method import Unread
from ..config.settings import Settings
from ..models.inputs import Inputs


class Transitions(NamedTuple):
    """n transitions to train a bonus on."""

    before: Tensor  # [n, F] features, unscaled
    action: Tensor  # [n]
    after: Tensor  # [n, F]
    valid: Tensor  # [n]; a row without it is filler

    @property
    def shares(self) -> Tensor:
        """[n]: a loss [n] `@` these is its mean over the valid rows."""
        return self.valid / self.valid.sum().clamp(min=1)


class Pause(NamedTuple):
    """Weights that sit some updates out, where only the device knows which."""

    weights: list[nn.Parameter]
    now: Tensor  # a float [], written by each loss: 1 leaves them and their optimiser's state as they are


class Whereabouts(NamedTuple):
    """Where a scorer last saw the agents."""

    places: np.ndarray  # [N, 3]: row, column and scene, which is negative if unknown
    steered: np.ndarray  # [N]: the step to there showed its action, and was no leap
    setback: np.ndarray  # [N]
    rarity: np.ndarray  # [N], of the scene, from 0 to 1


class Scorer:
    """The half of a bonus that lives in an actor and holds whatever belongs to its episodes."""

    whereabouts: Whereabouts | None = None  # at the features that were last scored, where there is a scout

    def score(self, features: Tensor, first: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The intrinsic rewards [N] for arriving at features [N, F], and named parts [N] to log."""
        return np.zeros(len(first)), {}

    def rewarded(self, reward: np.ndarray) -> None:
        """Hear the extrinsic rewards [N] for arriving at the features that are scored next."""

    def acted(self, action: np.ndarray) -> None:
        """Hear the actions [N] taken at the features that were last scored."""

    def refresh(self) -> None:
        """Take up, now, any weights that this scorer follows on a slower clock."""

    def statistics(self) -> dict[str, float]:
        """The running statistics that checkpoints keep and new scorers start from."""
        return {}

    def restore(self, statistics: dict[str, float]) -> None:
        """Continue from another scorer's `statistics`, which may be empty."""


class Bonus(nn.Module):
    """The half of a bonus that the learner trains and broadcasts."""

    wants_random_actions = False  # whether `random_loss` is to be called

    def __init__(self, inputs: Inputs | None = None, actions: int = 0, settings: Settings | None = None) -> None:
        """Every bonus is built from these three. `bonus.args` come after them, as keywords."""
        super().__init__()
        self._inputs = [inputs] if inputs else []  # in a list, so that torch does not store the agent's module twice

    @classmethod
    def unread(cls, settings: Settings) -> Iterator[Unread]:
        """The settings that it ignores, so that a user who sets one is told."""
        yield from ()

    @property
    def inputs(self) -> Inputs:
        return self._inputs[0]

    def scorer(self, envs: int) -> Scorer:
        return Scorer()

    def loss(self, transitions: Transitions) -> tuple[Tensor, dict[str, Tensor]]:
        """A scalar loss, and named scalars to log."""
        return torch.zeros((), device=transitions.action.device), {}

    def random_loss(self, transitions: Transitions, fresh: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """As `loss`, for all n of a batch's transitions whose action was random. `fresh` [n] marks the non-repeats."""
        return Bonus.loss(self, transitions)

    def rescore(self, features: Tensor, action: Tensor, valid: Tensor) -> Tensor | None:
        """The bonus [T, B] now of the `valid` actions [T, B] between features [T + 1, B, F]. None keeps replay's."""
        return None

    def pause(self) -> Pause | None:
        """For a bonus whose loss is recorded as a CUDA graph. Others simply give such weights no gradient."""
        return None


def reads_only(settings: Settings, names: str) -> Unread:
    """For a bonus that reads, of its section, only these `names` and what every bonus is trained and paid by."""
    read = {"kind", "args", "parts", "scale", "train_steps", "learning_rate", *names.split()}
    others = " ".join(f"bonus.{name}" for name, _ in settings.bonus if name not in read)
    return Unread(others, f"the {settings.bonus.kind} bonus, as it is set, has no use for it")


def inverse_figures(logits: Tensor, transitions: Transitions) -> dict[str, Tensor]:
    """The loss of an inverse model that gave `logits` [n, A], and how its accuracy compares with guessing."""
    action, share = transitions.action, transitions.shares
    return {
        "inverse_loss": F.cross_entropy(logits, action, reduction="none") @ share,
        "inverse_accuracy": (logits.argmax(-1) == action).float() @ share,
        "action_shares": share @ F.one_hot(action, logits.shape[-1]).float(),
    }
