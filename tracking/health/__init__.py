"""Says when a run is sick. It reads the logs alone, so it serves live runs and old ones alike."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..folder import RunFolder
from .checks import CHECKS
from .evidence import Evidence


@dataclass(frozen=True)
class HealthWarning:
    name: str  # a key of `CHECKS`
    evidence: str
    setting: str  # the one to try first
    advice: str

    def __str__(self) -> str:
        return f"{self.evidence} {self.advice}"


def diagnose(evidence: Evidence) -> list[HealthWarning]:
    return [HealthWarning(name, *found) for name, check in CHECKS.items() if (found := check(evidence))]


def warnings_of(run: Path, status: dict[str, Any] | None = None) -> list[HealthWarning]:
    """As the run now stands. `status` is its last."""
    folder = RunFolder(run)
    evidence, status = Evidence(folder.outline(), run), status or folder.last_status()
    evidence.episodes = status.get("episodes", 0)
    if evidence.metrics and status.get("weight_staleness") is not None:  # older runs have it nowhere else
        evidence.metrics[-1].setdefault("weight_staleness", status["weight_staleness"])
    return diagnose(evidence)
