"""Which settings have no effect on an agent."""

from collections.abc import Callable, Collection, Iterator
from fnmatch import fnmatchcase

from .method import Unread, own_sections
from .parts import BONUSES
from .settings import Settings

BONUS_SWITCHES = ("bonus.kind", "bonus.episodic", "bonus.lifelong")


def warn_of_unread(
    settings: Settings, keys: Collection[str], tell: Callable[[str], None], *, atari: bool = False
) -> None:
    for key, reason in unread(settings, keys, atari=atari).items():
        tell(f"Warning: {settings.agent} never reads {key}, because {reason}.")


def unread(settings: Settings, keys: Collection[str], *, atari: bool = False) -> dict[str, str]:
    """Those of `keys` that this agent never reads, each with the reason."""
    rules = [*settings.algorithm.unread(), *_shared(settings)]
    if atari and settings.network.residual_channels and not settings.bonus.enabled:
        rules.append(Unread("network.convolutions", "network.residual_channels is not empty"))
    if atari:
        rules.append(Unread("readings readings.*", "an Atari game's screen is always the image"))
    else:
        rules.append(Unread("actor.patience", "that is for Atari games"))
    if settings.bonus.enabled and any(key.startswith("bonus.") and key != "bonus.kind" for key in keys):
        rules += BONUSES.load(settings.bonus.kind).unread(settings)  # only then, as it imports torch
    found = {
        key: reason
        for patterns, reason in reversed(rules)
        for key in keys
        if any(fnmatchcase(key, pattern) for pattern in patterns.split())
    }
    return {key: found[key] for key in keys if key in found and (settings.bonus.enabled or key not in BONUS_SWITCHES)}


def _shared(s: Settings) -> Iterator[Unread]:
    for name in own_sections().keys() - s.algorithm.sections.keys():
        yield Unread(f"{name}.*", "that section belongs to another algorithm")
    if s.noise.enabled:
        yield Unread("noise.ladder", "noise.enabled is true")
    else:
        yield Unread("noise.kind noise.layers noise.extra_epsilon", "noise.enabled is false")
    if s.noise.on_ladder:
        yield Unread("noise.epsilon", "noise.enabled is false and noise.ladder true")
    if not s.bonus.enabled:
        yield Unread("bonus.* mixtures.beta* mixtures.split_values mixtures.gamma_bonus", "it has no bonus")
    if s.mixtures.count == 1:
        gamma = "mixtures.gamma_exploit" if s.bonus.enabled else "mixtures.gamma_explore"
        several = "mixtures.beta_ratio mixtures.own_share bandit.* noise.extra_epsilon noise.handover evaluator.mixture"
        yield Unread(f"{gamma} {several}", "it has one mixture")
    if not s.mixtures.split_values:
        yield Unread("mixtures.gamma_bonus", "mixtures.split_values is false")
    if not s.mixtures.train_all:
        yield Unread("mixtures.own_share", "mixtures.train_all is false")
    if not s.bandit.enabled:
        yield Unread("bandit.epsilon", "bandit.enabled is false")
    if not s.network.recurrent:
        yield Unread("network.skip_connection", "it has no LSTM")
    if s.network.centred and not s.centres:
        yield Unread("network.centred", "that needs the places bonus, network.foreground and an LSTM")
    if not s.noise.handover or s.mixtures.count == 1:
        yield Unread("noise.frontier_spread" if s.noise.backtrack else "noise.frontier*", "it has no handover")
    if not s.noise.scouts:
        yield Unread("noise.scout_after", "noise.scouts is 0")
    elif not s.scouts:
        yield Unread("noise.scout*", "that needs q-learning, the places bonus, and several mixtures with all values")
    if not s.scouts:
        yield Unread("replay.emphasis", "it has no scout")
        yield Unread("noise.expeditions", "it has no scout")
    if not s.imitation.share:
        yield Unread("imitation.routes imitation.weight imitation.turn", "imitation.share is 0")
    elif not s.imitated_sequences:
        needs = "q-learning, the places bonus, several mixtures with train_all, and a whole sequence of each batch"
        yield Unread("imitation.*", f"that needs {needs}")
    if s.network.encoder != "convolutions":
        alone = "" if s.bonus.enabled else "network.convolutions network.grid_convolutions"
        yield Unread(
            f"network.grid_pooling network.residual_channels {alone}", f"network.encoder is {s.network.encoder}"
        )
    if not s.has_replay:
        sampling = "replay.capacity replay.warmup replay.ratio replay.priority_* replay.importance_exponent"
        yield Unread(f"{sampling} replay.shards learner.batch_size", "it has no replay")
    if not s.replay.priority_exponent:
        yield Unread("replay.priority_max_share replay.importance_exponent", "replay.priority_exponent is 0")
    if not s.learner.reward_size:
        yield Unread("learner.reward_memory", "learner.reward_size is 0")
    if s.learner.optimiser != "muon":
        yield Unread("learner.muon_factor learner.weight_decay", f"learner.optimiser is {s.learner.optimiser}")
    if not s.evaluator.share:
        yield Unread("evaluator.episodes evaluator.patience", "evaluator.share is 0")
    if not s.tracking.keep_frames:
        yield Unread("tracking.keep_count", "tracking.keep_frames is 0")
    for key, returns in {
        "trace_lambda": ("retrace", "peng", "soft-watkins"),
        "trace_tolerance": ("soft-watkins",),
        "n_step": ("nstep",),
        "target_epsilon": ("retrace",),
    }.items():
        if s.learner.returns not in returns:
            yield Unread(f"learner.{key}", f"learner.returns is {s.learner.returns}")
