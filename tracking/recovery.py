"""A run's status, worked out from its checkpoint when a full disk or a power cut has taken `status.json`."""

from collections import deque
from dataclasses import asdict
from itertools import takewhile
from pathlib import Path
from statistics import fmean
from typing import Any

from ..config.settings import Settings
from .checkpoints import Checkpoints, Progress
from .health import warnings_of
from .kept import Kept
from .logs import read_log
from .metrics import RECENT_EPISODES, RECENT_SHARE


def recovered_status(run: Path, settings: Settings) -> dict[str, Any]:
    """The figures of the last checkpoint. If the logs go on beyond it, the state is one that a live run has."""
    saved = Checkpoints(run).latest(lambda _: None, whole=False)
    progress = saved.progress if saved else Progress()
    recent, state = {source: deque(maxlen=RECENT_EPISODES) for source in ("actor", "evaluator")}, "starting"
    for episode in takewhile(lambda row: row["frames"] <= progress.frames, read_log(run, "episodes")):
        if episode["source"] in recent:
            recent[episode["source"]].append(episode)
    coverages = [row["info"]["coverage"] for row in recent["actor"] if "coverage" in row.get("info", ())]
    if saved:
        state = "finished" if progress.frames >= settings.frames else "stopped"
        if any(size < _size(run / f"{name}.jsonl") for name, size in progress.log_sizes.items()):
            state = "training"
    sequences, size = saved.replay_extent() if saved else (range(0), 0)
    earning = sequences.stop * settings.replay.period - settings.replay.warmup
    best = Kept(run).best(lambda _: None)
    return {
        "state": state,
        "frames_target": settings.frames,
        "replay_ratio_target": settings.replay_ratio,
        **{key: getattr(progress, key) for key in ("frames", "updates", "episodes", "seconds", "first_reward_frames")},
        **{f"{source}_score": _score(episodes) for source, episodes in recent.items()},
        "env_errors": progress.env_errors,
        "coverage": fmean(coverages) if coverages else None,
        "replay_ratio": progress.earned_updates * settings.batch_steps / earning if earning > 0 else 0.0,
        "replay_steps": len(sequences) * settings.replay.period,
        "replay_bytes": size,
        **dict.fromkeys(("frames_per_second", "updates_per_second", "restarts", "actors", "cores"), 0),
        **dict.fromkeys(("seconds_left", "bottleneck", "weight_staleness", "error", "device", "inference_batch")),
        **dict.fromkeys(("dashboard_url", "dashboard_token_file")),
        "processes": [],
        "best_score": best and best.evaluation.mean,
        "best_frames": best and best.evaluation.frames,
        "best_cut": best and best.evaluation.cut,
        "warnings": [asdict(warning) for warning in warnings_of(run, {"episodes": progress.episodes})],
    }


def _score(episodes: deque[dict[str, Any]]) -> float | None:
    scores = [row["score"] for row in episodes if row["frames"] >= RECENT_SHARE * episodes[-1]["frames"]]
    return fmean(scores) if scores else None


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
