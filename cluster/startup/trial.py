"""Plays and trains for a moment before a run starts, so that a slip in a user's own code is found at once."""

import traceback

import numpy as np

from ...actors.actor import Actor
from ...agents.messages import Gradients
from ...config.errors import BadInput, RunFailure
from ...config.settings import Settings
from ...envs.make import Probe
from ...envs.seeds import PROBE_SLOT, env_seeds
from ...learner.learner import Learner
from ...replay.service import Sample

TRIAL_ENVS = 2


def try_agent(settings: Settings, probed: Probe) -> None:
    """One message from an actor and the update that it leads to, on the CPU."""
    try:
        learner = Learner(settings.model_copy(update={"device": "cpu"}), probed.spec, seed=0)
        learner.begin(None, probed.observations)
        seeds = env_seeds(settings.seed, PROBE_SLOT, TRIAL_ENVS)
        device = learner.device if settings.acts_centrally(gpu=False) else None
        actor = Actor(settings, seeds, lambda _: learner.broadcast(), {}, device=device)
        while (made := actor.step()) is None:
            pass
        actor.close()
        if isinstance(made, Gradients):
            learner.apply(made)
        else:
            fresh = made.blobs * settings.algorithm.sees_every_sequence
            sample = Sample(np.arange(TRIAL_ENVS), np.ones(TRIAL_ENVS, np.float32), made.blobs, fresh)
            if (shape := learner.update(learner.open(sample)).shape) != (TRIAL_ENVS,):
                raise TypeError(f"{TRIAL_ENVS} sequences must give priorities [{TRIAL_ENVS}], not {list(shape)}")
        learner.restore(learner.state())
    except (BadInput, RunFailure):
        raise
    except Exception as error:  # a user's code may raise anything
        modules = tuple(f"{name.partition(':')[0].replace('.', '/')}.py" for name in settings.own_parts)
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith(modules)]
        place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
        raise BadInput(
            f"The agent {settings.agent} with the encoder {settings.network.encoder} failed in a short trial{place}: "
            f"{type(error).__name__}: {error}. Check their code, and network.encoder_args."
        ) from error
