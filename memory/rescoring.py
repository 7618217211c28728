"""A prediction error as a bonus that the learner works out afresh, so that replay never pays for stale novelty."""

from torch import Tensor

from ..models.moments import RunningMoments

MAX_DEVIATIONS = 10.0


def relative(errors: Tensor, recent: RunningMoments, *, learn: bool = False) -> Tensor:
    """Errors [...] in deviations from the `recent` ones, which the learner alone adds to.

    The bonus then keeps its size as the errors shrink. Its mean is 0, so it pays nothing for merely staying alive.
    """
    if learn:
        recent.update(errors.flatten())
    return recent.standardise(errors).clamp(max=MAX_DEVIATIONS)
