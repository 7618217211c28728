"""How the agent explores: noise, mixtures, the bandit, the bonus, and imitation of what it found."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ..parts import BONUSES
from .types import ONE_OR_MORE, Count, Discount, Positive, Probability, Section, Width


class NoiseSettings(Section):
    """NoisyNet's noise, and the actors' random actions."""

    enabled: bool = True
    """Explore by noisy weights. Without them, random actions do all the exploring."""
    ladder: bool = True
    """Without noise, each episode draws its epsilon from R2D2's ladder."""
    kind: Literal["factorised", "independent"] = "factorised"
    """Draw noise for each input and output of a layer, or for each weight."""
    layers: Literal["heads", "output"] = "heads"
    """Make both layers of each head noisy, or only its output layer."""
    epsilon: Probability = 0.01
    """The chance of a random action, with noise or without the ladder."""
    extra_epsilon: Probability = 0.0
    """An episode of any mixture but 0 adds this times u squared to its epsilon, with u uniform."""
    max_repeat: Annotated[Positive, Field(le=10_000)] = 1
    """A random action is repeated for a zipf(2) number of steps, up to this."""
    patience: Annotated[Count, Field(ge=0)] = 0
    """After this many steps with no reward and no notable bonus, epsilon rises to 0.25. 0 is never."""
    handover: Annotated[Count, Field(ge=0)] = 0
    """After this many steps with no reward, the most exploring mixture plays until the next. 0 is never."""
    frontier: Annotated[Count, Field(ge=0)] = 0
    """The handover comes after only this many steps, if the episode has the best score that its actor has seen."""
    frontier_spread: Annotated[float, Field(ge=1, le=1000)] = 1.0
    """Each time, that wait is stretched by a random factor from 1 to this."""
    backtrack: Probability = 0.0
    """The chance that an episode one reward short of the best plays at random, from `frontier` steps on to its next."""
    scouts: Probability = 0.0
    """The chance that an episode leaves a new scene to the scout, who seeks its rarest places."""
    scout_after: Annotated[Count, Field(ge=0)] = 1_500_000
    """The scout begins after about this many steps of the run."""
    expeditions: Probability = 0.0
    """From the scout's start, this share of an actor's environments is led to a scene that is rare and dangerous."""
    random_steps: Annotated[Count, Field(ge=0)] = 0
    """The run opens with about this many steps of random play."""

    @property
    def on_ladder(self) -> bool:
        return self.ladder and not self.enabled

    @property
    def wanders(self) -> bool:
        return self.max_repeat > 1 or any(
            (self.patience, self.handover, self.random_steps, self.backtrack, self.scouts)
        )


class MixtureSettings(Section):
    """The family of policies, from mixture 0, which ignores the bonus, to the last, which weighs it most."""

    count: Annotated[Positive, Field(le=256)] = 32
    """How many policies there are. A lone one follows the bonus, if there is one."""
    beta: Annotated[float, Field(ge=0)] = 0.3
    """The weight of the bonus in the last mixture."""
    gamma_exploit: Discount = 0.997
    """The discount of mixture 0, and of an agent without a bonus."""
    gamma_explore: Discount = 0.99
    """The discount of the last mixture."""
    beta_ratio: Annotated[float, Field(ge=0, le=1)] = 0.0
    """Each mixture's beta as a share of the next one's. 0 gives NGU's sigmoid schedule."""
    gamma_bonus: Discount = 0.0
    """The discount of the intrinsic value, where values are split. 0 takes each mixture's own."""
    split_values: bool = False
    """Learn the extrinsic and the intrinsic value apart, as in Agent57."""
    train_all: bool = False
    """Give each mixture outputs of its own, and train all on every sequence, as in MEME."""
    own_share: Probability = 0.0
    """With train_all, the share of the loss that is set aside for the mixture that played."""


class BanditSettings(Section):
    """Agent57's choice of a mixture for each episode."""

    enabled: bool = False
    """Favour the mixtures that score best. Otherwise all are equally likely."""
    window: Annotated[Positive, Field(le=100_000)] = 160
    """The latest episodes by which mixtures are judged."""
    epsilon: Probability = 0.5
    """The share of episodes whose mixture is drawn at random."""


class BonusSettings(Section):
    """The intrinsic reward."""

    kind: Annotated[str, BONUSES] = "ngu"
    """The bonus. On Atari, ngu and agent57 have a preset for places, which any other kind goes without."""
    args: dict[str, Any] = {}
    """Keywords for the constructor of a bonus of your own."""
    parts: Annotated[list[str], ONE_OR_MORE] = []
    """The parts of the observation that the bonus sees, by name. With none named, it sees all that the agent does."""
    episodic: bool = True
    """Pay for what is new within the episode. With this and lifelong off, ngu and places pay nothing."""
    lifelong: bool = True
    """Multiply the bonus by how new the state is to the whole run."""
    count_places: bool = False
    """Take the lifelong multiplier from counts of places, and not from RND."""
    peaks: bool = False
    """The places bonus looks at each sprite once, and at faint ones as readily as bright, and so finds a dot."""
    setbacks: bool = False
    """End the intrinsic return when the pictures show that the agent was sent back, as after a death."""
    width: Width = 128
    """RND's outputs, and the hidden units of the inverse and forward models."""
    embedding_size: Width = 32
    """The dimensions of the embedding that inverse dynamics trains."""
    learn_embedding: bool = True
    """Train the embedding, or the attention. Off, it stays random, as a control."""
    joint_loss: bool = False
    """ICM's forward loss also trains the embedding, as in its paper. Without it, the embedding and the bonus grow."""
    rescore: bool = False
    """The learner works ICM's or RND's bonus out afresh for each batch, in deviations from its recent mean."""
    neighbours: Annotated[Positive, Field(le=1024)] = 10
    """How many of the episode's nearest states a new one is compared with."""
    memory_size: Annotated[Positive, Field(le=1_000_000)] = 30_000
    """The latest states of an episode that its memory holds."""
    kernel_epsilon: Annotated[float, Field(gt=0)] = 1e-4
    """The width of NGU's kernel, as a share of the mean squared distance. Larger makes more states look alike."""
    max_episodic: Annotated[float, Field(gt=0)] = 1000.0
    """A cap on the episodic term."""
    scale: Annotated[float, Field(gt=0)] = 1.0
    """Multiplies the bonus before it is learned from."""
    max_multiplier: Annotated[float, Field(ge=1)] = 5.0
    """A cap on the lifelong multiplier."""
    error_horizon: Positive = 100_000
    """The samples over which the mean and deviation of RND's error, or of a rescored bonus, are averaged."""
    embedding_refresh_steps: Positive = 1000
    """Steps for which an actor keeps one embedding, so that its memories stay comparable."""
    train_steps: Positive = 5
    """The transitions at the end of each sampled sequence that the bonus trains on."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 5e-4
    """Adam's step size for the bonus's networks."""
    image_size: Annotated[Count, Field(ge=12)] = 8192
    """The places bonus shrinks the network's picture further, until no side is longer than this."""

    @property
    def own(self) -> bool:
        """Whether it is a user's."""
        return self.kind not in BONUSES.names

    @property
    def has_setbacks(self) -> bool:
        """They belong to the episodic term of the places bonus."""
        return self.setbacks and self.episodic and self.kind == "places"

    @property
    def enabled(self) -> bool:
        return self.episodic or self.lifelong or self.kind not in ("ngu", "places")


class ImitationSettings(Section):
    """Mixture 0 learns to repeat the best episodes, without their detours. It needs the places bonus."""

    share: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """The share of each batch that comes from those episodes, rounded down. 0 is off."""
    routes: Annotated[Positive, Field(le=256)] = 16
    """How many episodes are kept."""
    weight: Annotated[float, Field(ge=0, le=1000)] = 0.5
    """The weight of the imitation loss, beside the TD loss."""
    turn: Annotated[Count, Field(ge=0)] = 0
    """Routes go on past the best score to further scenes, each the goal for so many batches at a time. 0 is off."""
