"""Sends a run's rows to Weights & Biases or MLflow. It runs as a process of its own, which `relay` starts.

Standard input holds JSON lines: an `Opening`, then `[frames, figures]` for each row, and last the run's final state.
"""

import json
import os
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..config.errors import BadInput

PROJECT = "noisy-ngu"
MAX_PARAMETER = 500  # characters, which every MLflow store takes


@dataclass(frozen=True)
class Opening:
    id: str  # the same for every resume of a run
    name: str
    settings: dict[str, Any]  # flat


class WeightsAndBiases:
    def __init__(self, opening: Opening) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        project = os.environ.get("WANDB_PROJECT", PROJECT)
        self._run = wandb.init(project=project, id=opening.id, name=opening.name, resume="allow")
        self._run.config.update(opening.settings, allow_val_change=True)
        # Its own step may never fall, and frames do when a run goes back to a checkpoint.
        self._run.define_metric("*", step_metric="frames")

    def log(self, frames: int, figures: dict[str, float]) -> None:
        self._run.log(figures | {"frames": frames})

    def end(self, state: str) -> None:
        self._run.finish(exit_code=int(state == "failed"))


class MLflow:
    def __init__(self, opening: Opening) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        import mlflow
        from mlflow.entities import Param

        client = self._client = mlflow.MlflowClient()
        experiment = mlflow.set_experiment(os.environ.get("MLFLOW_EXPERIMENT_NAME", PROJECT)).experiment_id
        earlier = client.search_runs([experiment], f"tags.ngu_run = '{opening.id}'")
        run = earlier[0] if earlier else client.create_run(experiment, None, {"ngu_run": opening.id}, opening.name)
        self._id, known = run.info.run_id, run.data.params
        client.update_run(self._id, status="RUNNING")
        texts = {_allowed(key): str(value)[:MAX_PARAMETER] for key, value in opening.settings.items()}
        client.log_batch(self._id, params=[Param(key, text) for key, text in texts.items() if key not in known])
        for key in texts.keys() & known.keys():  # a parameter cannot change, so a tag holds its later value
            if texts[key] != known[key] or f"now.{key}" in run.data.tags:
                client.set_tag(self._id, f"now.{key}", texts[key])

    def log(self, frames: int, figures: dict[str, float]) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        self._client.log_batch(self._id, [Metric(_allowed(key), value, now, frames) for key, value in figures.items()])

    def end(self, state: str) -> None:
        self._client.set_terminated(self._id, {"finished": "FINISHED", "stopped": "KILLED"}.get(state, "FAILED"))


SERVICES = {"wandb": WeightsAndBiases, "mlflow": MLflow}


def tracker_settings(names: Iterable[str]) -> dict[str, bool]:
    """What asking for these trackers amounts to."""
    wanted = [name.strip().lower() for name in names]
    if unknown := [name for name in wanted if name not in SERVICES]:
        raise BadInput(f"There is no tracker {unknown[0]}. The choices are {', '.join(SERVICES)}.")
    return {f"tracking.{name}": True for name in wanted}


def _allowed(key: str) -> str:
    """As MLflow allows a name."""
    return "".join(letter if letter.isalnum() or letter in "_-./ " else "_" for letter in key)


def serve(name: str, messages: Iterator[Any]) -> None:
    service, state = SERVICES[name](Opening(**next(messages))), "failed"
    for message in messages:
        if isinstance(message, str):
            state = message
            break
        service.log(*message)
    service.end(state)


if __name__ == "__main__":
    serve(sys.argv[1], map(json.loads, sys.stdin))
