import numpy as np
import pytest
from helpers import rows_of

from ngu.agents.messages import Episode, LearnerReport, PlayReport
from ngu.tracking.checkpoints import Progress
from ngu.tracking.logs import Logs
from ngu.tracking.metrics import Tracker


def test_a_row_holds_means_over_all_that_happened_since_the_last(tmp_path):
    logs = Logs(tmp_path, {}, 0)
    tracker = Tracker(logs, Progress(), frames_per_step=4, started=0)
    for values in (np.array([1.0, 1.0, 1.0]), np.array([5.0])):
        tracker.add(
            PlayReport(len(values), moments={"multiplier": np.array([len(values), values.sum(), values @ values])})
        )
    tracker.add(LearnerReport(1, 1, {"q_loss": np.array(6.0), "action_shares": np.array([1.0, 0.0])}, {}))
    sums = {"q_loss": np.array(2.0), "action_shares": np.array([0.0, 3.0]), "rare": np.array(14.0)}
    tracker.add(LearnerReport(4, 3, sums, {}, counts={"rare": 2}))
    tracker.write_metrics()
    tracker.write_metrics()
    tracker.add(PlayReport(1))
    tracker.write_metrics()
    logs.close()
    first, second = rows_of(tmp_path / "metrics.jsonl")
    expected = {"frames": 16, "updates": 4, "q_loss": 2, "inverse_baseline": 0.75, "multiplier": 2, "rare": 7}
    assert first == pytest.approx(expected | {"multiplier_std": 3**0.5, "seconds": first["seconds"]})
    assert set(second) == {"frames", "seconds", "updates"}


def test_the_recent_score_forgets_the_early_run(tmp_path):
    logs = Logs(tmp_path, {}, 0)
    tracker = Tracker(logs, Progress(), frames_per_step=1, started=0)
    for steps, score in [(100, -21), (850, 10), (50, 20)]:
        tracker.add(PlayReport(steps, [Episode(score, 1, 0, "evaluator", {})]))
    logs.close()
    assert (tracker.recent_score("evaluator"), tracker.recent_score("actor")) == (15, None)


def test_the_first_reward_is_counted_in_frames_and_never_moves(tmp_path):
    logs = Logs(tmp_path, {}, 0)
    tracker = Tracker(logs, Progress(frames=1000), frames_per_step=4, started=0)
    for first_reward_step in (None, 3, 1):
        tracker.add(PlayReport(10, first_reward_step=first_reward_step))
        tracker.write_metrics()
    logs.close()
    assert [row.get("first_reward_frames") for row in rows_of(tmp_path / "metrics.jsonl")] == [None, 1052, 1052]
