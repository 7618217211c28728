"""The bonus that settings name: one of ours, or a user's."""

import numpy as np
import torch

from ..config.errors import BadInput
from ..config.parts import BONUSES
from ..config.settings import Settings
from ..config.spec import EnvSpec
from ..models.inputs import Inputs
from .bonus import Bonus, Scorer, Transitions

TRIAL_ENVS = 3


def make_bonus(inputs: Inputs, actions: int, settings: Settings) -> Bonus:
    s = settings.bonus
    if not s.enabled:
        return Bonus(inputs)
    return BONUSES.load(s.kind)(inputs.only(s.parts), actions, settings, **s.args)


def try_bonus(settings: Settings, spec: EnvSpec, observations: np.ndarray) -> None:
    """Score and train once on observations [n, spec.size], so that a user's slip is found before the run starts."""
    inputs = Inputs(spec, settings.network)
    features = inputs(torch.tensor(observations))
    inputs.update(features)
    before, after, action = features[:TRIAL_ENVS], features[-TRIAL_ENVS:], torch.zeros(TRIAL_ENVS, dtype=torch.int64)
    try:
        bonus = make_bonus(inputs, spec.actions, settings)
        bonus.to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
        for envs in (TRIAL_ENVS, 1):
            _try_scorer(bonus.eval().scorer(envs), before[:envs], after[:envs])
        lost = bonus.train().loss(Transitions(before, action, after, torch.ones(TRIAL_ENVS, dtype=torch.bool)))
        if not _is_pair(lost) or not all(torch.is_tensor(x) and x.ndim == 0 for x in [lost[0], *lost[1].values()]):
            raise TypeError("loss must return a scalar tensor, and a dict of such tensors")
    except BadInput:
        raise
    except Exception as error:  # a user's code may raise anything
        raise BadInput(
            f"The bonus {settings.bonus.kind} failed in a short trial: {type(error).__name__}: {error}. "
            "Check its code and its bonus.args."
        ) from error


@torch.inference_mode()
def _try_scorer(scorer: Scorer, *steps: torch.Tensor) -> None:
    envs = len(steps[0])
    for index, features in enumerate(steps):
        scorer.rewarded(np.zeros(envs))
        scored = scorer.score(features, np.full(envs, index == 0))
        scorer.acted(np.zeros(envs, np.int64))
        if not _is_pair(scored) or not all(_is_per_env(values, envs) for values in (scored[0], *scored[1].values())):
            raise TypeError("score must return a NumPy array [envs] of finite rewards, and a dict of such arrays")
    scorer.restore({name: float(value) for name, value in scorer.statistics().items()})


def _is_pair(result: object) -> bool:
    return isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)


def _is_per_env(values: object, envs: int) -> bool:
    return isinstance(values, np.ndarray) and values.shape == (envs,) and bool(np.isfinite(values).all())
