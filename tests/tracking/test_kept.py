import json
import shutil
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from helpers import SUPPORT, TINY, Rig, rows_of, tiny

from ngu import api
from ngu.actors.evaluator import Evaluator
from ngu.actors.exam import Exam
from ngu.config.text import read_pairs
from ngu.tracking.kept import Evaluation

ENV = "ailments:Signature-v0"
SETTINGS = [
    *TINY,
    "evaluator.share=0.3",
    "learner.learning_rate=0.05",
    "tracking.keep_frames=100",
    "tracking.keep_count=4",
    "tracking.log_frames=100",
]


def train(folder, frames, *pairs, **more):
    settings = read_pairs([*SETTINGS, *pairs], "--set")
    return api.train(ENV, agent="r2d2", frames=frames, run_dir=folder, settings=settings, serial=True, tell=len, **more)


def last_weights(run):
    return max(Path(run).glob("checkpoints/*/weights.safetensors")).read_bytes()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("kept"), 1200)


def test_kept_weights_are_those_that_earned_their_score(ngu, run):
    rows = api.evaluations(run)
    best = max(reversed(rows), key=lambda row: row.mean)
    assert len({row.mean for row in rows}) >= 3
    assert [row for row in rows if row.best][-1] == best
    assert all(len(row.scores) == 5 and row.mean == fmean(row.scores) for row in rows)
    status = json.loads(ngu("status", run, "--json").out)
    assert (status["best_score"], status["best_frames"], status["frames"]) == (best.mean, best.frames, rows[-1].frames)
    assert sorted(path.name.partition("-")[0] for path in run.glob("kept/*")) == ["best", *["frames"] * 4]

    by_frames = {row.frames // 100: row for row in rows}
    for which, row in {"BEST": best, "last": rows[-1], "0.4k": by_frames[4], by_frames[8].frames: by_frames[8]}.items():
        scores = json.loads(ngu("eval", run, "--checkpoint", which, "--episodes", 2, "--json").out)
        assert (scores["frames"], scores["scores"]) == (row.frames, row.scores[:2])
    assert (run / "kept/frames-1200/weights.safetensors").read_bytes() == last_weights(run)


def test_evaluation_changes_nothing_in_the_training(run, tmp_path):
    assert last_weights(train(tmp_path, 1200, "evaluator.share=0", "tracking.keep_frames=0")) == last_weights(run)


def test_weights_that_are_not_there(ngu, run):
    for which, words in (300, "last (12"), ("newest", "best, last, or frames"):
        refused = ngu("eval", run, "--checkpoint", which)
        assert (refused.status, words in refused.err) == (2, True)
    damaged = shutil.copytree(run, "damaged")
    next(Path(damaged).glob("kept/best-*/weights.safetensors")).write_bytes(b"torn")
    for folder in (shutil.copytree(SUPPORT / "format-1", "old"), damaged):
        scored = ngu("eval", folder, "--checkpoint", "best", "--episodes", 1, "--json")
        assert (json.loads(scored.out)["checkpoint"], "Falling back to the last" in scored.err) == ("last", True)


def test_the_best_outlives_a_resume_and_a_return_to_a_checkpoint(run, tmp_path):
    copy, before = shutil.copytree(run, tmp_path / "run"), api.evaluations(run)
    train(copy, 1400)
    lost = api.evaluations(copy)[len(before) :]
    shutil.rmtree(max(copy.glob("checkpoints/*")))  # as if killed before its save
    train(copy, 1300)
    rows = api.evaluations(copy)
    assert rows[: len(before)] == before
    assert (
        [row["frames"] for row in rows_of(copy / "evaluations.discarded.jsonl")] == [row.frames for row in lost] != []
    )
    assert api.evaluate(copy, 1, checkpoint="best").mean == pytest.approx(max(row.mean for row in rows + lost))


def test_every_environment_counts_once_and_a_dull_episode_is_cut():
    def verdict(rig):
        evaluator = Evaluator(rig.settings, np.arange(12), rig.store.fetch)
        return Exam(evaluator, rig.learner.scored_weights(), {}, None).play(1000).verdict

    uneven = verdict(Rig(tiny("env_args.lengths=[1, 30]")))
    assert (len(uneven), {episode.length for episode in uneven}) == (12, {1, 30})
    dull = verdict(Rig(tiny("env_args.length=500", "evaluator.patience=7", env="ailments:Void-v0")))
    assert [(episode.length, episode.cut) for episode in dull] == [(7, True)] * 12


@pytest.mark.parametrize(
    ("better", "worse"),  # the scores that were played out, and those that were abandoned
    [
        (([-24, -20], []), ([], [0, 0])),
        (([-21, -21], []), ([], [0, 2])),
        (([-9, -9], []), ([-9], [0])),
        (([-5], [0]), ([-20], [0])),
        (([-2], [0]), ([-20, -20], [])),
        (([], [400, 400]), ([0, 100], [])),
        (([], [0, 0]), ([], [-1, 0])),
    ],
)
def test_standing_still_never_beats_playing_on_and_losing(better, worse):
    def evaluation(played, left):
        places = list(range(len(left)))
        return Evaluation(0, 0, 0, fmean(left + played), left + played, [], {}, 0, len(left), abandoned=places)

    assert evaluation(*better).matches(evaluation(*worse))
    assert not evaluation(*worse).matches(evaluation(*better))


def test_cut_episodes_are_recorded_and_flagged_beside_the_best_score(ngu):
    settings = read_pairs([*SETTINGS, "evaluator.patience=3", "env_args.length=50"], "--set")
    run = api.train("ailments:Void-v0", agent="r2d2", frames=200, settings=settings, serial=True, tell=len)
    assert api.evaluations(run)[-1].abandoned == [0, 1, 2, 3, 4]
    assert "(5 of its episodes cut short)" in ngu("status", run).out


def test_callbacks_hear_every_row_and_can_stop_the_run(ngu):
    episodes, evaluations = [], []
    run = train(
        "run", "1B", on_episode=episodes.append, on_evaluation=lambda row: evaluations.append(row) or row.frames > 250
    )
    assert evaluations == api.evaluations(run)
    assert [row.frames > 250 for row in evaluations][-2:] == [False, True]
    assert [(e.frames, e.score) for e in episodes] == [
        (e["frames"], e["score"]) for e in rows_of(run / "episodes.jsonl")
    ]
    status = json.loads(ngu("status", run, "--json").out)
    assert (status["state"], api.evaluate(run, 1).frames) == ("stopped", status["frames"])

    with pytest.raises(ZeroDivisionError):
        train(run, "1B", on_episode=lambda _: 1 / 0)
    assert api.evaluate(run, 1).frames > status["frames"]
