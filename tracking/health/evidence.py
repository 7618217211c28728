"""What the checks need of a run's logs, in bounded memory."""

import math
from collections import defaultdict, deque
from pathlib import Path
from statistics import median
from typing import Any

from ...config.settings import Settings
from ..folder import RunFolder
from ..logs import read_log

ROWS = 10
LATE_ROWS = 3


class Evidence:
    def __init__(self, settings: Settings, run: Path) -> None:
        """Begins with the rows that the run has logged."""
        self.settings, self.episodes = settings, 0
        self.changes = RunFolder(run).changes()
        self.metrics: deque[dict[str, float]] = deque(maxlen=ROWS)
        self.system: deque[dict[str, float]] = deque(maxlen=ROWS)
        self.first: dict[str, float] = {}  # each metric's first value
        self.peak: dict[str, float] = defaultdict(float)  # and its largest, whatever the sign
        for log in ("metrics", "system"):
            for row in read_log(run, log):
                self.add(log, row)

    def add(self, log: str, row: dict[str, Any]) -> None:
        if log == "system":
            self.system.append(row)
        elif log == "metrics":
            self.metrics.append(row)
            self.first = row | self.first
            for key, value in row.items():
                self.peak[key] = max(self.peak[key], abs(value))

    def recent(self, key: str) -> list[float]:
        return [row[key] for row in self.metrics if key in row] or [row[key] for row in self.system if key in row]

    def lately(self, key: str) -> float:
        """The median of the latest few values. With none it is NaN, so that no comparison holds."""
        return median(self.recent(key)[-LATE_ROWS:] or [math.nan])

    def now(self, key: str) -> float:
        """The metric's latest value, or 0."""
        return next((row[key] for row in reversed(self.metrics) if key in row), 0)
