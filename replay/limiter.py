"""Holds the replay ratio by making one side wait for the other."""

from dataclasses import dataclass

LEAD_DECAY = 0.9  # steps that were already on their way make some measures too short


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
    lead: float = 0.0  # steps that the learner trains on while an actor that was let go collects
    released: tuple[int, int] | None = None  # when all last went: the steps collected or expected, and those trained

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
        return self.owed - self.lead >= self.slack / 2

    def admit(self, steps: int) -> bool:
        """Whether a waiting actor may go and collect `steps`.

        They go a few at a time, so that the backlog does not grow with their number; or all, once it has halved.
        That happens `lead` steps early, so that their sequences arrive before a fast learner has run out.
        """
        if self.released and self.collected > self.released[0]:
            self.lead, self.released = max(self.trained - self.released[1], LEAD_DECAY * self.lead), None
        if not self.lagging:
            if self.expected:
                self.released = self.collected + self.expected, self.trained
            self.expected = 0
        elif self.owed - self.lead + self.expected * self.ratio < self.slack:
            self.expected += steps
        else:
            return False
        return True
