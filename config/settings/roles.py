"""The actors, the evaluator and the logs."""

from typing import Annotated, Literal

from pydantic import Field

from .types import Count, Positive, Probability, Section


class ActorSettings(Section):
    """Each actor."""

    envs: Annotated[Positive, Field(le=1024)] = 16
    """The environments that it steps with one forward pass."""
    refresh_steps: Positive = 100
    """Steps between its looks for new weights."""
    patience: Annotated[Count, Field(ge=0)] = 0
    """It cuts an Atari episode off after this many steps without a reward. 0 lets it run."""
    timeout_seconds: Annotated[float, Field(gt=0, le=86_400)] = 86_400.0
    """A step of its environments that takes longer counts as a hang. Building them may take ten times as long."""
    max_restarts: Annotated[Count, Field(ge=0)] = 3
    """How often in a row it is restarted after its environments fail, before the run gives up."""
    inference: Literal["local", "central", "auto"] = "local"
    """Who runs its network: the actor, or one server on the learner's device. auto is central if that is a GPU."""
    processes: Annotated[Count, Field(ge=0, le=1024)] = 1
    """With --serial, the processes that step its environments. 0 is one for each core if there is a GPU, or else 1."""


class EvaluatorSettings(Section):
    """The evaluator that plays beside the actors, and `ngu eval`."""

    share: Probability = 0.01
    """The evaluator's steps, each in all its episodes at once, as a share of the actors'. 0 turns it off."""
    episodes: Annotated[Positive, Field(le=256)] = 5
    """Played side by side in each evaluation during training. Their mean score picks the best weights."""
    patience: Annotated[Count, Field(ge=0)] = 0
    """Such an episode is cut off after this many steps without a reward. 0 lets it run."""
    mixture: Literal["exploit", "explore", "best"] = "exploit"
    """Play mixture 0, the last one, or the one with the best recent scores."""
    epsilon: Probability = 0.0
    """The chance of a random action in evaluation."""


class TrackingSettings(Section):
    """What the run folder gets."""

    log_frames: Positive = 50_000
    """Frames between two rows of metrics."""
    checkpoint_minutes: Annotated[float, Field(gt=0)] = 5.0
    """Minutes between checkpoints."""
    keep_frames: Annotated[Count, Field(ge=0)] = 0
    """Keep the weights at each multiple of these frames, for `ngu eval --checkpoint`. 0 keeps only the best."""
    keep_count: Annotated[Positive, Field(le=10_000)] = 20
    """The most of those to keep. Past it they are thinned out."""
    wandb: bool = False
    """Send the logs to Weights & Biases too."""
    mlflow: bool = False
    """Send the logs to MLflow too."""
