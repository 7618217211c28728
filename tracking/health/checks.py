"""The checks. Each gives its evidence, the setting to try and its advice; or None, also if its figures are missing.

docs/does-not-learn.md lists the limits, beside what healthy runs show.
"""

import math
from collections.abc import Callable
from statistics import fmean

from .evidence import LATE_ROWS, Evidence

Finding = tuple[str, str, str] | None

BEYOND = 3  # times the largest possible return
BONUS_DEVIATIONS = 5
HUGE_WEIGHT, WEIGHT_DRIFT = 1.0, 0.005  # they wander with the root of the updates
DEAD_SHARE = 0.9
ONE_ACTION_SHARE = 0.99
MIN_UPDATES = 50
REWARDLESS_FRAMES, REWARDLESS_EPISODES = 1_000_000, 1000
ENDED_SHARE = 0.05  # of those, once the run has used up its frames
ATARI_PATIENCE = 3  # times those. A sound run has needed 1.2M frames for Montezuma's first key
CONSTANT_SPREAD = 0.01  # of the bonus's mean
DROWNING = 20  # times the largest reward
CHANCE_MARGIN = 0.01
EMBEDDING_UPDATES = 300  # on Atari, three times as many
STALE_UPDATES = 1000
STARVED_SHARE = 0.03  # of the learner's time


def runaway_values(run: Evidence) -> Finding:
    s = run.settings
    horizon = 1 / (1 - max(s.mixtures.gamma_exploit, s.mixtures.gamma_explore, s.mixtures.gamma_bonus))
    bonus = s.bonus.scale * (run.peak["intrinsic_reward"] + BONUS_DEVIATIONS * run.peak["intrinsic_reward_std"])
    mixed = 0 if "q_intrinsic_mean" in run.first else s.mixtures.beta * bonus
    pay = (_largest_reward(run) or 1) + mixed
    for key, step in {"q_mean": pay, "value_mean": pay, "q_intrinsic_mean": bonus}.items():
        possible = max(step * horizon, 1)
        for output in reversed(run.recent(key)):
            output *= 1 - s.learner.action_gap * (output < 0)  # the gap pushes bad actions below their return
            if abs(value := _unscale(output) if s.learner.rescale_values else output) > BEYOND * possible:
                evidence = (
                    f"Values ran away: {key} stood for a return of {value:,.0f}, and {possible:,.0f} is the most."
                )
                return evidence, *_lower_rate(run)
    return None


def huge_weights(run: Evidence) -> Finding:
    key = "weight_size" if "weight_size" in run.first else "sigma_bar"
    if (size := run.now(key)) > max(HUGE_WEIGHT, WEIGHT_DRIFT * math.sqrt(run.now("updates"))):
        return f"The weights have blown up: {key} is {size:.3g}, and starts near 0.05.", *_lower_rate(run)
    return None


def dead_units(run: Evidence) -> Finding:
    if (share := run.now("dead_units")) >= DEAD_SHARE:
        return f"Dead units: {share:.0%} of one layer never fire.", *_lower_rate(run)
    return None


def one_action(run: Evidence) -> Finding:
    """One action may be the right one, so a score that has risen clears it."""
    key = "commonest_action" if "commonest_action" in run.first else "inverse_baseline"
    start = run.first.get("actor_score", math.nan)
    improved = run.lately("actor_score") > start + abs(start) / 2
    if (share := run.lately(key)) >= ONE_ACTION_SHARE and run.lately("updates") >= MIN_UPDATES and not improved:
        setting, advice = _lower_rate(run)
        evidence = f"One action always: it is chosen at {share:.1%} of the steps, and the score has not risen."
        return evidence, setting, f"{advice} If that is not the cause, the agent explores too little."
    return None


def no_reward(run: Evidence) -> Finding:
    """A task that reports its `coverage` may have none by design, and a hard Atari game is slow to give any."""
    s, frames = run.settings, run.now("frames")
    if _largest_reward(run) or "first_reward_frames" in run.first or "coverage" in run.first or not run.now("updates"):
        return None
    share = ATARI_PATIENCE if s.protocol else ENDED_SHARE if frames >= s.frames else 1  # only Atari has a protocol
    if frames < share * REWARDLESS_FRAMES and run.episodes < share * REWARDLESS_EPISODES:
        return None
    evidence = f"No reward has been seen in {frames:,.0f} frames and {run.episodes:,} episodes."
    if s.bonus.enabled:
        return evidence, "frames", "Check that the environment pays one. If so, raise frames or try an easier level."
    return evidence, "agent", "Check that the environment pays one. If so, try --agent ngu, which searches for it."


def constant_bonus(run: Evidence) -> Finding:
    mean, spread = run.lately("intrinsic_reward"), run.lately("intrinsic_reward_std")
    if mean:
        spread = min(spread, run.lately("bonus_spread") * abs(mean))  # which keeps the first, if the second is NaN
    needed = MIN_UPDATES if run.settings.bonus.rescore else 1  # that one is 0 until the actors have trained weights
    if spread <= CONSTANT_SPREAD * abs(mean) and run.now("updates") >= needed:
        evidence = f"The bonus is constant: it is {mean:.3g}, and what the agent does moves it by {spread:.2g}."
        if mean >= (cap := run.settings.bonus.max_episodic) * (1 - CONSTANT_SPREAD):
            return evidence, "bonus.max_episodic", f"Try a bonus.max_episodic above {cap:g}, which caps it."
        return evidence, "bonus.kind", "Check that the observations vary, or try another bonus.kind."
    return None


def drowned_reward(run: Evidence) -> Finding:
    s, reward = run.settings, _largest_reward(run)
    paid = s.mixtures.beta * s.bonus.scale * run.lately("intrinsic_reward")
    if reward and paid > DROWNING * reward:
        evidence = f"The bonus drowns the reward: a mean step pays {paid / reward:,.0f} times the largest reward yet."
        advice = f"Try a mixtures.beta below {s.mixtures.beta:g}, or a bonus.scale below {s.bonus.scale:g}."
        return evidence, "mixtures.beta", advice
    return None


def chance_embedding(run: Evidence) -> Finding:
    s = run.settings
    if run.now("updates") < EMBEDDING_UPDATES * (3 if s.protocol else 1) or not run.recent("inverse_accuracy"):
        return None
    accuracy, guess = fmean(run.recent("inverse_accuracy")), fmean(run.recent("inverse_baseline"))
    learning = run.lately("inverse_accuracy") > run.lately("inverse_baseline") + 5 * CHANCE_MARGIN
    if accuracy >= guess + CHANCE_MARGIN or learning or guess >= 0.9:  # with one action, there is nothing to beat
        return None
    evidence = f"The embedding is no better than chance: it names {accuracy:.0%} of actions, and a guess {guess:.0%}."
    if not s.bonus.learn_embedding:
        return evidence, "bonus.learn_embedding", "Try bonus.learn_embedding=true."
    advice = "Check that actions show in the observations, or try another bonus.learning_rate."
    return evidence, "bonus.learning_rate", advice


def stale_weights(run: Evidence) -> Finding:
    s, lag, updates = run.settings, run.lately("weight_staleness"), run.lately("updates")
    # In a young run a small lag is already most of the updates. That counts only if the settings will let it grow.
    period = s.learner.publish_period + s.actor.refresh_steps * s.actor.envs * s.replay_ratio / s.batch_steps
    limit = max(STALE_UPDATES, 2 * s.learner.target_period)
    if lag > limit or (period > limit and updates >= MIN_UPDATES and lag > updates / 2):
        evidence = (
            f"Stale weights: the actors play {lag:,.0f} updates behind the learner, which has made {updates:,.0f}."
        )
        setting = "learner.publish_period" if s.learner.publish_period >= lag / 2 else "actor.refresh_steps"
        periods = f"learner.publish_period below {s.learner.publish_period:,}"
        return evidence, setting, f"Try a {periods}, or an actor.refresh_steps below {s.actor.refresh_steps:,}."
    return None


def starved_learner(run: Evidence) -> Finding:
    s, frames = run.settings, run.now("frames")
    if not s.has_replay:  # the actors then do the learner's work
        return None
    if frames >= s.frames and not run.now("updates"):
        evidence = f"The learner is starved: it has made no update in {frames:,.0f} frames."
        return evidence, "replay.warmup", f"Try a replay.warmup below {s.replay.warmup:,}, or more frames."
    settled = frames >= s.frames or len(run.recent("learner_busy")) >= LATE_ROWS  # the first span may hold no report
    if settled and (busy := run.lately("learner_busy")) < STARVED_SHARE:
        evidence = f"The learner is starved: it works {busy:.1%} of the time, and waits for the actors."
        return evidence, "replay.ratio", f"Try a replay.ratio above {s.replay.ratio:g}, or more actors."
    return None


CHECKS: dict[str, Callable[[Evidence], Finding]] = {
    check.__name__: check
    for check in (
        *(runaway_values, huge_weights, dead_units, one_action, no_reward),
        *(constant_bonus, drowned_reward, chance_embedding, stale_weights, starved_learner),
    )
}


def _lower_rate(run: Evidence) -> tuple[str, str]:
    key, rate = "learner.learning_rate", run.settings.learner.learning_rate
    if (highest := max([rate, *(change.old for change in run.changes if change.key == key)])) > rate:
        return key, f"That may date from the {key} of {highest:g}. Try a new run that begins with a lower one."
    return key, f"Try a {key} below {rate:g}."


def _largest_reward(run: Evidence) -> float:
    """For one step, on the scale that the learner sees. For older runs a whole episode's score stands in."""
    raw = run.peak["largest_reward"] or run.peak["actor_score"] * run.settings.learner.reward_factor
    raw = min(abs(raw), 1) if run.settings.learner.clip_rewards else raw
    if factor := run.settings.learner.reward_log:
        raw = factor * math.log1p(abs(raw))
    if size := run.settings.learner.reward_size:
        richest = run.now("reward_scale") or run.peak["reward_scale"]  # it falls after an outlier
        return size * min(raw / richest or 1, 1) if richest else size * bool(raw)
    return raw


def _unscale(output: float) -> float:
    """`agents.returns.unscale`, without torch."""
    v = 2 * output / (1.002 + math.sqrt(1.002**2 + 4e-3 * abs(output)))
    return v * (abs(v) + 2)
