"""Changing a setting in the middle of a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .errors import BadInput
from .resolve import ADJUSTABLE, require_known, validate
from .settings import Settings
from .text import flatten, nest

# The rate limiter's accounts are in units of these, so it opens new ones when they change.
PACE = ("replay.ratio", "replay.warmup", "learner.batch_size")

# None of these changes the shape of anything that is stored, or the meaning of a stored sequence or an extrinsic value.
SAFE = (
    *PACE,
    *(f"replay.{name}" for name in ("priority_max_share", "importance_exponent", "emphasis")),
    *(f"learner.{name}" for name in ("learning_rate", "adam_epsilon", "max_gradient_norm", "average_updates")),
    *(f"learner.{name}" for name in ("target_period", "publish_period", "double_q", "action_gap", "n_step")),
    *(f"learner.{name}" for name in ("trace_lambda", "trace_tolerance", "target_epsilon")),
    *(f"learner.{name}" for name in ("muon_factor", "weight_decay")),
    *(f"noise.{name}" for name in ("epsilon", "extra_epsilon", "max_repeat", "patience", "handover", "frontier")),
    *(f"noise.{name}" for name in ("ladder", "frontier_spread", "backtrack", "scouts", "scout_after", "expeditions")),
    *(f"imitation.{name}" for name in ("share", "routes", "weight", "turn")),
    *(f"mixtures.{name}" for name in ("beta", "beta_ratio", "own_share")),
    *(f"bonus.{name}" for name in ("learning_rate", "scale", "train_steps", "embedding_refresh_steps")),
    *(f"bandit.{name}" for name in ("window", "epsilon")),
    *(f"evaluator.{name}" for name in ("mixture", "epsilon")),
    *(f"actor.{name}" for name in ("refresh_steps", "patience")),
)


@dataclass(frozen=True)
class Change:
    """An entry of the manifest's `changes`. `frames` are those of the checkpoint that the run resumed from."""

    key: str
    old: Any
    new: Any
    frames: int

    def __str__(self) -> str:
        return f"{self.key} from {self.old} to {self.new} at frame {self.frames:,}"


def safe_keys(settings: Settings) -> set[str]:
    return {*SAFE, *settings.algorithm.changeable}


def with_changes(settings: Settings, wanted: Mapping[str, Any]) -> Settings:
    """Refuses any of the flat `wanted` settings that a run cannot take on."""
    now = flatten(settings.model_dump())
    require_known(wanted, now)
    allowed = {*safe_keys(settings), *ADJUSTABLE}
    if unsafe := [key for key, value in wanted.items() if key not in allowed and value != now.get(key)]:
        raise BadInput(
            f"--change cannot change {', '.join(unsafe)}: what the run has learned and stored would no longer fit. "
            "Start a new run from its weights: give --init-from RUN, another --run-dir, and the setting with --set."
        )
    return validate(Settings, nest(now | dict(wanted))).with_spaces(settings.spaces)
