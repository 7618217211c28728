"""A prediction error as a bonus that the learner works out afresh, so that replay never pays for stale novelty."""

from torch import Tensor

from ..models.moments import RunningMoments

MAX_DEVIATIONS = 10.0


def relative(errors: Tensor, recent: RunningMoments) -> Tensor:
    """Errors [...] in deviations from the `recent` ones.

    The bonus then keeps its size as the errors shrink. Its mean is 0, so it pays nothing for merely staying alive.
    """
    return recent.standardise(errors).clamp(max=MAX_DEVIATIONS)


def rescored(errors: Tensor, valid: Tensor, recent: RunningMoments) -> Tensor:
    """As `relative`, once the errors [T, B] have joined the recent ones.

    Those that are not `valid` [T, B] span two episodes, and count as the mean of the others.
    """
    errors = errors.where(valid, (errors * valid).sum() / valid.sum().clamp(min=1))
    recent.update(errors.flatten())
    return relative(errors, recent)
