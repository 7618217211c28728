"""Evaluation, callbacks and a parent's weights on Ray, where the driver is a child of the caller."""

import sys

import pytest
from commands import Command
from helpers import TINY, rows_of

from ngu import api
from ngu.config.text import read_pairs

PROGRAM = """
import os
from ngu import api

me, heard, episodes = os.getpid(), [], []

def enough(evaluation):
    heard.append((os.getpid(), evaluation))
    return len(heard) == 3

run = api.train("ailments:Signature-v0", agent="r2d2", run_dir="run", settings={settings}, init_from="parent",
                on_episode=episodes.append, on_evaluation=enough)
assert heard == [(me, evaluation) for evaluation in api.evaluations(run)[:3]], heard
assert {{episode.source for episode in episodes}} == {{"actor", "evaluator"}}
"""


@pytest.mark.cluster
def test_a_callback_in_the_calling_process_stops_a_run_that_has_kept_its_best(tmp_path):
    settings = read_pairs([*TINY, "actors=1", "learner.learning_rate=0.05", "tracking.keep_frames=1000"], "--set")
    parent = tmp_path / "parent"
    api.train("ailments:Signature-v0", agent="r2d2", frames=100, run_dir=parent, settings=settings, serial=True)
    with Command(tmp_path / "log", sys.executable, "-c", PROGRAM.format(settings=settings)) as program:
        assert program.wait() == 0, program.output
    run = tmp_path / "run"
    best = [row for row in api.evaluations(run) if row.best][-1]
    scores = api.evaluate(run, 5, checkpoint="best")
    assert (scores.frames, scores.scores) == (best.frames, best.scores)
    assert any(run.glob("kept/frames-*/state.json"))
    assert 0 < rows_of(run / "system.jsonl")[-1]["learner_busy"] <= 1
