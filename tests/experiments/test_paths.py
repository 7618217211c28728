import json
from pathlib import Path

import numpy as np
import pytest
from helpers import SUPPORT, TINY, Rig, rows_of, sets, tiny
from matplotlib.image import imread

from ngu.experiments.evaluation.paths import walk
from ngu.experiments.evaluation.scoring import evaluator_of


def test_a_walk_follows_the_agent_along_open_cells():
    rig, lengths = Rig(tiny("env_args.size=5", "evaluator.epsilon=1", env="DiscoMaze-v0")), []
    for seed in range(20):
        screen, places, coverage, crashed = walk(evaluator_of(rig.settings, rig.learner.weights(), seed), {})
        assert crashed
        assert np.abs(np.diff(places, axis=0)).sum(1).tolist() == [1] * (len(places) - 2) + [0]
        assert {tuple(screen[row, column]) for column, row in places} <= {(0, 0, 0), (0, 255, 0)}
        assert coverage == len(np.unique(places, axis=0)) / 7
        lengths.append(len(places))
    assert max(lengths) > 3


def test_a_maze_run_reports_coverage_and_is_drawn(ngu):
    options = ["--env-arg", "size=7", "--frames", 400, *sets(*TINY, "mixtures.count=3")]
    assert "first reward none yet" in ngu("train", "DiscoMaze", "--serial", "--run-dir", "run", *options).out
    episodes = rows_of("run/episodes.jsonl")
    assert {episode["mixture"] for episode in episodes if episode["source"] == "evaluator"} == {2}
    coverages = [episode["info"]["coverage"] for episode in episodes if episode["source"] == "actor"]
    assert json.loads(ngu("status", "run", "--json").out)["coverage"] == pytest.approx(np.mean(coverages[-20:]))
    coverage = json.loads(ngu("eval", "run", "--json", "--episodes", 1).out)["info"]["coverage"]
    assert f"to {coverage:.0%}" in ngu("draw", "run").out
    assert imread("run/paths.png").shape[:2] == (390, 1100)
    for output, cause in [("paths.txt", "should end in .png"), ("run/config.toml/paths.png", "Cannot write")]:
        result = ngu("draw", "run", "--output", output)
        assert (result.status, cause in result.err, Path(output).exists()) == (2, True, False)


def test_only_a_maze_run_can_be_drawn(ngu):
    result = ngu("draw", SUPPORT / "format-1")
    assert (result.status, "only DiscoMaze" in result.err) == (2, True)
