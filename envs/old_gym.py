"""Telling an environment that was written for old Gym, which Gymnasium replaced."""

import re
import traceback

from ..config.errors import BadInput

FIX = (
    "Port it to Gymnasium: import gymnasium in place of gym, for Env, spaces and register; make "
    "reset(self, *, seed=None, options=None) return (observation, info), and step return (observation, reward, "
    "terminated, truncated, info). Or register it with Gymnasium inside shimmy's GymV21CompatibilityV0 or "
    "GymV26CompatibilityV0."
)
FOUR_RESULTS = "step returns four results, not five"
NO_INFO = "reset does not return (observation, info)"
# What Python says where Gymnasium's own code meets such an environment.
SIGNS = {
    r"unpack \(expected 5, got 4\)": FOUR_RESULTS,
    r"Gym is incompatible|must inherit from the gymnasium.Env|Expected env to be a": "it is not a gymnasium.Env",
    r"is not an instance of Space|does not inherit from `gymnasium.Space": "a part of its space is not Gymnasium's",
}


def old_gym(sign: str) -> BadInput:
    return BadInput(f"The environment seems to be written for old Gym: {sign}. {FIX}")


def refuse_old_gym(error: BaseException) -> None:
    """Raise the explanation, if `error` is what such an environment causes."""
    if isinstance(error, ModuleNotFoundError) and error.name == "gym":
        raise old_gym("it imports gym, which is not installed") from error
    frames = traceback.extract_tb(error.__traceback__)
    if not frames or not re.search(r"[\\/](gymnasium[\\/]|envs[\\/]gym\.py)", frames[-1].filename):
        return
    if frames[-1].name == "reset" and "unpack" in str(error):
        raise old_gym(NO_INFO) from error
    if frames[-1].name == "reset" and re.search("unexpected keyword argument '(seed|options)'", str(error)):
        raise old_gym("reset does not take seed and options") from error
    for pattern, sign in SIGNS.items():
        if re.search(pattern, str(error)):
            raise old_gym(sign) from error


def refuse_old_space(space: object) -> None:
    if any(kind.__module__.partition(".")[0] == "gym" for kind in type(space).__mro__):
        raise old_gym(f"its {type(space).__name__} space comes from gym.spaces")
