"""What is learned from, and how."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..parts import ALGORITHMS
from .types import Count, Positive, Probability, Section


class ReplaySettings(Section):
    """Sequences, and the replay that holds them."""

    capacity: Positive = 5_000_000
    """The steps that replay holds. The oldest go first."""
    warmup: Annotated[Count, Field(ge=0)] = 250_000
    """The steps collected before the first update."""
    ratio: Annotated[float, Field(gt=0, le=1000)] = 0.8
    """Steps trained for each step collected. Higher learns more from each frame, and takes longer."""
    burn_in: Annotated[Count, Field(ge=0, le=1000)] = 40
    """Steps at the start of a sequence that only warm up the LSTM, or fill the stack of frames."""
    length: Annotated[Positive, Field(le=1000)] = 80
    """The trained steps of a sequence, or of a rollout where there is no replay."""
    period: Positive = 40
    """The steps between the starts of two sequences. Below length, they overlap."""
    priority_exponent: Probability = 0.9
    """How strongly sampling favours sequences with large errors. 0 samples uniformly."""
    priority_max_share: Probability = 0.9
    """The share of a sequence's priority that is its largest error. The rest is its mean error."""
    importance_exponent: Probability = 0.6
    """How far the loss corrects for prioritised sampling. 1 corrects fully."""
    emphasis: Annotated[float, Field(ge=1, le=1000)] = 1.0
    """Once the scout has begun, the priorities in a rare and dangerous scene are multiplied by up to this."""
    shards: Annotated[Positive, Field(le=64)] = 1
    """On Ray, the processes that share replay's sequences and traffic. Sampling is the same with any number."""

    @property
    def rows(self) -> int:
        """Observations in a sequence: burn-in, the trained steps, and one to bootstrap from."""
        return self.burn_in + self.length + 1

    @model_validator(mode="after")
    def _can_make_progress(self) -> Self:
        if self.period > self.length:
            raise ValueError(
                f"replay.period ({self.period}) is above replay.length ({self.length}), "
                "so some steps would never be trained on. Lower replay.period"
            )
        if self.capacity < max(self.warmup, self.period):
            raise ValueError(
                f"replay.capacity ({self.capacity}) is below replay.warmup ({self.warmup}) or replay.period "
                f"({self.period}), so learning would never start. Raise replay.capacity or lower the other"
            )
        return self


class LearnerSettings(Section):
    """The update."""

    method: Annotated[str, ALGORITHMS] = "q-learning"
    """The algorithm. --agent chooses it, together with settings that suit it."""
    batch_size: Annotated[Positive, Field(le=4096)] = 64
    """Sequences in an update."""
    returns: Literal["retrace", "peng", "soft-watkins", "nstep"] = "retrace"
    """The multi-step target: Retrace, Peng's Q(lambda), MEME's soft Watkins Q(lambda), or n rewards and a value."""
    trace_lambda: Probability = 0.95
    """How far a return follows the rewards that came. 0 looks one step ahead, and 1 to the sequence's end."""
    trace_tolerance: Annotated[float, Field(ge=0)] = 0.01
    """soft-watkins cuts a trace at an action that is worse than the best by more than this share."""
    n_step: Annotated[Positive, Field(le=1000)] = 5
    """The rewards in an nstep return."""
    target_epsilon: Probability = 0.01
    """The epsilon of the policy whose value Retrace learns."""
    double_q: bool = True
    """Let the online network choose the next action, and the target network value it."""
    rescale_values: bool = True
    """Learn about the square root of each value, so that large and small rewards both fit."""
    reward_size: Annotated[float, Field(ge=0, le=1e6)] = 0.0
    """Scale rewards so that the richest sequence yet seen holds this much. 0 leaves them raw."""
    reward_memory: Annotated[Count, Field(ge=0)] = 0
    """That scale ignores rewards that were outliers over this many rewarded updates. At 0 it never falls."""
    reward_log: Annotated[float, Field(ge=0, le=1e6)] = 0.0
    """Learn from this many times the logarithm of 1 + each reward, so that large ones do not drown small. 0 is off."""
    clip_rewards: bool = False
    """Learn from each reward cut to between -1 and 1, as DQN does. Scores stay as the environment pays them."""
    reward_factor: Annotated[float, Field(gt=0)] = 1.0
    """Multiplies the rewards that the agent learns from. Scores stay as the environment pays them."""
    action_gap: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Advantage learning: without a bonus, an action's target falls by this share of its gap to the best."""
    clip_errors: bool = False
    """A TD error beyond 1 pulls no harder than one of 1: Huber's loss, as in DQN."""
    normalise_errors: bool = False
    """Divide each value's TD errors by their deviation, in the loss and the priorities, as in MEME."""
    trust_region: Annotated[float, Field(ge=0)] = 0.0
    """Bootstrap from the online network, but let Q stray only this many deviations from the target's. 0 is off."""
    target_period: Positive = 1500
    """Updates between copies to the target network. At 1 the online network is its own target."""
    optimiser: Literal["adam", "muon"] = "adam"
    """For the hidden matrices of the agent's network. Adam trains all else."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 1e-4
    """The step size for the agent's network."""
    muon_factor: Annotated[float, Field(gt=0, le=100)] = 1.0
    """Muon's step size, as a multiple of learning_rate."""
    weight_decay: Annotated[float, Field(ge=0, le=10)] = 0.0
    """At each update Muon's matrices shrink by this times its step size. Noise and output layers never decay."""
    adam_epsilon: Annotated[float, Field(gt=0)] = 1e-4
    """What Adam adds to its denominator."""
    max_gradient_norm: Annotated[float, Field(gt=0)] = 40.0
    """Each network's gradient is clipped to this norm."""
    average_updates: Positive = 1
    """Checkpoints hold the weights averaged over this many updates, which play more steadily than the latest."""
    publish_period: Positive = 5
    """Updates between broadcasts of the weights."""
    threads: Annotated[Count, Field(ge=0, le=256)] = 0
    """The learner's CPU threads. 0 takes half the cores, at most 8, or one with a GPU or --serial."""
    timeout_seconds: Annotated[float, Field(gt=0, le=86_400)] = 1800.0
    """On Ray, a learner or replay that lives but answers nothing for this long counts as hung, and is replaced."""
