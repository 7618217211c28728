import numpy as np
import pytest
import unruly

from ngu.envs.gym import make_gym


@pytest.fixture
def script(monkeypatch):
    """Sets what `unruly:Scripted-v0` does from now on."""
    return lambda **hooks: monkeypatch.setattr(unruly, "HOOKS", hooks)


@pytest.fixture
def stepped(script):
    """The arrival after one step of an environment with these hooks."""

    def step(readings=None, **hooks):
        script(**hooks)
        envs = make_gym("unruly:Scripted-v0", {}, 1, readings=readings)
        envs.reset(np.array([0]))
        return envs.step(np.array([0]))

    return step
