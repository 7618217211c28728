"""Saves what can still be reached of a run that has to end after a fault."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...config.errors import NotFinite
from ...config.settings import Settings
from ...replay.service import ReplayState, Segment
from ...tracking.checkpoints import Checkpoints, Progress
from ...tracking.metrics import Tracker
from ..roles import Roles


class Rescued(NamedTuple):
    learning: bool  # whether the checkpoint holds all that was learned
    words: str  # what was saved, and what was not


def rescue(settings: Settings, roles: Roles, tracker: Tracker, checkpoints: Checkpoints) -> Rescued:
    """A part that is lost is taken from the last checkpoint, so that the new one can be resumed like any other."""
    try:
        for report in roles.drain():
            tracker.add(report)
    except NotFinite:
        raise
    except Exception:  # the fault that ends the run, met again
        pass
    last = checkpoints.previous
    before = last.progress if last else Progress()
    try:
        learner, replay = roles.reach(checkpoints.saved_sequences)
    except NotFinite:
        raise
    except Exception:  # a learner that has failed may have no state to give
        learner = replay = None
    frames, place = tracker.progress.frames, f"frame {before.frames:,}" if last else "the start"
    if learner is None:
        whole = last is not None and tracker.progress.updates <= before.updates
        # With all the frames, it would pass for a finished run.
        if not (last and replay and settings.has_replay and before.frames < frames < settings.frames):
            return Rescued(whole, f"The learner could not be saved, so the same command resumes from {place}.")
        progress = tracker.checkpoint_progress()
        sizes = before.log_sizes | {"episodes": progress.log_sizes["episodes"]}  # the others tell of lost updates
        checkpoints.save(replace(progress, log_sizes=sizes), last.learner(), *replay, tracker.atlas)
        words = f"Replay was saved at frame {frames:,}. The learner could not be saved: its weights are from {place}."
        return Rescued(whole, words)
    tracker.write_metrics()
    progress, words = tracker.checkpoint_progress(), f"The run was saved at frame {frames:,}."
    if replay is None:
        empty = ReplayState(0, np.zeros(0), dict(np.random.default_rng(settings.seed).bit_generator.state))
        state = last.replay() if last else empty
        replay = state, Segment(state.end, [])
        progress.unearned_updates = learner.weights.version - before.earned_updates
        words = f"The learner was saved at frame {frames:,}. Replay could not be saved: it goes back to {place}."
    checkpoints.save(progress, learner, *replay, tracker.atlas)
    return Rescued(True, words)
