"""A run's figures, as Prometheus scrapes them from Ray. Ray puts `ray_` before each name."""

from typing import Any

from ray.util.metrics import Gauge

# From the status, under the same names.
FIGURES = {
    "frames": "Frames played",
    "updates": "Updates made",
    "frames_per_second": "Frames a second, over the last 30 s",
    "updates_per_second": "Updates a second, over the last 30 s",
    "replay_steps": "Steps that replay holds",
    "replay_bytes": "Compressed bytes that replay holds",
    "replay_ratio": "Trained steps for each collected step",
    "replay_ratio_target": "The replay ratio that the limiter holds",
    "weight_staleness": "Updates by which the actors' weights lag the learner's",
    "actors": "Actors that are collecting",
    "restarts": "Restarts of any role",
}


class RayMetrics:
    def __init__(self) -> None:
        self._figures = {name: Gauge(f"ngu_{name}", meaning) for name, meaning in FIGURES.items()}
        self._loss = Gauge("ngu_loss", "Each network's mean loss in the last row of metrics", ("network",))
        self._score = Gauge("ngu_score", "The mean score of recent episodes", ("source",))

    def export(self, status: dict[str, Any], metrics: dict[str, float]) -> None:
        for name, gauge in self._figures.items():
            gauge.set(status[name])  # None sets nothing
        for source in ("actor", "evaluator"):
            self._score.set(status[f"{source}_score"], {"source": source})
        for name, value in metrics.items():
            if name.endswith("_loss"):
                self._loss.set(value, {"network": name.removesuffix("_loss")})
