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
    expected: int = 0  # steps that actors have been let go to collect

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

    @property
    def lagging(self) -> bool:
        return self.owed >= self.slack / 2

    def admit(self, steps: int) -> bool:
        """Whether a waiting actor may go and collect `steps`.

        They go a few at a time, so that the backlog does not grow with their number; or all, once it has halved.
        """
        if not self.lagging:
            self.expected = 0
        elif self.owed + self.expected * self.ratio < self.slack:
            self.expected += steps
        else:
            return False
        return True
