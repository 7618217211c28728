"""Holds the replay ratio by making one side wait for the other."""

from dataclasses import dataclass


@dataclass
class RateLimiter:
    """Every step collected after the warm-up earns `ratio` steps of training.

    The learner may go on while it has not overspent, and actors while it is less than `slack` trained steps
    behind. As `slack` is above 0, one of the two can always go on, whatever the sizes of inserts and batches.
    """

    ratio: float
    warmup: int
    slack: float
    collected: int = 0
    trained: int = 0

    @property
    def earned(self) -> float:
        return (self.collected - self.warmup) * self.ratio

    @property
    def owed(self) -> float:
        return self.earned - self.trained

    @property
    def can_sample(self) -> bool:
        return self.collected > 0 and self.owed >= 0

    @property
    def can_insert(self) -> bool:
        return self.owed < self.slack
