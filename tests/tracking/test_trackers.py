"""With local stores alone, and without the trackers' telemetry."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from helpers import TINY, rows_of, sets

from ngu.config import extras
from ngu.tracking import relay


@pytest.fixture
def train(ngu, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("WANDB_", "MLFLOW_"))]:
        monkeypatch.delenv(name)
    local = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    for name, value in (local | {"HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    options = ["CartPole-v1", "--agent", "dqn", "--serial", "--run-dir", "run", *sets(*TINY, "evaluator.share=0.3")]
    return lambda frames, *more: ngu("train", *options, "--frames", frames, *more)


@pytest.mark.cluster  # the two libraries take a quarter of a minute to start twice
def test_trackers_get_every_row_once_and_a_resume_continues_their_run(train):
    train(200)
    assert not Path("run/trackers").exists()
    outputs = train(400, "--track", "wandb", "--track", "MLflow").out + train(600, "--change", "noise.epsilon=0.5").out
    assert "failed" not in outputs
    losses = [(row["frames"], row["q_loss"]) for row in rows_of("run/metrics.jsonl")]
    means = [(row["frames"], row["mean"]) for row in rows_of("run/evaluations.jsonl")]
    assert (len(losses), bool(means)) == (3, True)

    with closing(sqlite3.connect("mlflow.db")) as store:
        assert store.execute("select name, status from runs").fetchall() == [("run", "FINISHED")]
        curve = "select step, value from metrics where key = ? order by step"
        assert [store.execute(curve, [key]).fetchall() for key in ("metrics/q_loss", "evaluations/mean")] == [
            losses,
            means,
        ]
        assert dict(store.execute("select key, value from params"))["network.width"] == "16"
        assert dict(store.execute("select key, value from tags"))["now.noise.epsilon"] == "0.5"

    first, second = sorted(Path("wandb").glob("offline-run-*/*.wandb"))
    assert first.name == second.name == f"run-{json.loads(Path('run/trackers/wandb.json').read_text())['id']}.wandb"
    held = [[repr(loss).encode() in file.read_bytes() for _, loss in losses] for file in (first, second)]
    assert held == [[True, True, False], [False, False, True]]


@pytest.mark.parametrize(
    ("source", "words"), [("raise OSError('no room')", "no room"), ("import time; time.sleep(600)", "not finished")]
)
def test_a_tracker_that_fails_or_hangs_does_not_stop_the_training(train, monkeypatch, tmp_path, source, words):
    Path("broken").mkdir()
    Path("broken/mlflow.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "broken"))
    monkeypatch.setattr(relay, "CLOSING_SECONDS", 60 if "raise" in source else 0.1)
    result = train(200, "--track", "mlflow")
    assert (result.status, json.loads(Path("run/status.json").read_text())["state"]) == (0, "finished")
    assert (result.out.count("mlflow failed"), words in result.out) == (1, True)


def test_a_missing_or_unknown_tracker_is_refused_before_the_run_begins(train, monkeypatch):
    monkeypatch.setitem(extras.EXTRAS, "wandb", ("not_installed_wandb",))
    for name, words in ("wandb", "[wandb]"), ("neptune", "wandb, mlflow"):
        refused = train(200, "--track", name)
        assert (refused.status, words in refused.err, Path("run").exists()) == (2, True, False)
