"""Run folders with known scores, and the reports made of them."""

import csv
import json
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

from helpers import settings_for

from ngu.envs.make import protocol
from ngu.experiments.reports import figures
from ngu.tracking.folder import RunFolder


def write_run(name, score, *pairs, env="Pong", frames=1000, state="finished"):
    """A run whose last tenth scores `score`, and all before it 5 less."""
    folder, settings = RunFolder(Path(name)), settings_for(env, *pairs)
    folder.path.mkdir(parents=True)
    folder.record(settings, [], protocol(settings))
    folder.write_status({"state": state, "frames": frames, "seconds": frames / 10})
    marks = range(frames // 20, frames + 1, frames // 20)
    logs = {
        "metrics": [{"frames": n, "seconds": n / 10, "multiplier": 2, "sigma_bar": 0.1} for n in marks],
        "episodes": [
            {"frames": n, "score": score - 5 * (n < 0.9 * frames), "mixture": 1, "source": "actor"} for n in marks
        ],
    }
    logs["episodes"].append({"frames": frames, "score": 999, "mixture": 0, "source": "evaluator"})
    for log, rows in logs.items():
        (folder.path / f"{log}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows) + '{"frames": 1')
    return name


def report(ngu, *paths, drawn=None):
    """Rendering is most of a report's time, so with a list as `drawn`, the figures go there instead."""
    blank = figures.Drawing()
    blank.pdf = b""
    with nullcontext() if drawn is None else patch.object(figures, "_drawing", lambda one: drawn.append(one) or blank):
        result = ngu("report", *paths, "--output", "out/r.html")
    assert result.status == 0, result.err
    return Path("out/r.html").read_text()


def rows(name):
    return list(csv.DictReader(Path(f"out/r_files/{name}.csv").read_text().splitlines()))


def evaluate(run, mean, more=None, **info):
    Path(run, "eval.json").write_text(
        json.dumps({"frames": 1000, "scores": [mean], "mean": mean, "info": info} | (more or {}))
    )
    return run
