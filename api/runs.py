"""Training, scoring and acting from Python."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from ..cluster import training
from ..cluster.listeners import Callbacks, LoggedEpisode
from ..cluster.status import Status
from ..config.errors import BadInput
from ..config.text import as_stored, flatten, fold_case
from ..envs.factories import name_of, wrapper_name
from ..envs.generators import globals_kept
from ..envs.names import resolve_named
from ..experiments.evaluation import scoring
from ..experiments.evaluation.trained import TrainedAgent
from ..tracking.folder import RunFolder, default_folder
from ..tracking.health import HealthWarning, warnings_of
from ..tracking.kept import Evaluation
from ..tracking.logs import read_log
from ..tracking.services import tracker_settings

Place = str | PathLike[str]


def _quiet(_: object) -> None:
    pass


@globals_kept()
def train(
    env: str | Callable[..., Any],
    *,
    agent: str = "ngu",
    size: str = "small",
    seed: int = 0,
    frames: int | str | None = None,
    minutes: float | None = None,
    run_dir: Place | None = None,
    settings: Mapping[str, Any] | None = None,
    env_args: Mapping[str, Any] | None = None,
    serial: bool = False,
    tell: Callable[[str], None] = print,
    protocol: str | None = None,
    init_from: Place | None = None,
    init_checkpoint: int | str = "last",
    change: Mapping[str, Any] | None = None,
    track: str | Iterable[str] = (),
    on_episode: Callable[[LoggedEpisode], object] | None = None,
    on_evaluation: Callable[[Evaluation], object] | None = None,
) -> Path:
    """Train as `ngu train` does, resuming the run if there is one. Returns the run folder.

    `settings` are those of `--set`, as in `{"noise.enabled": False}`. Call it from the main thread: Ctrl-C then saves,
    and raises KeyboardInterrupt. The two callbacks run in this process, and one that returns True stops the run.
    `env` and the entries of `settings["wrappers"]` may be functions or classes, which the run stores by name.
    """
    if callable(env):
        name, keywords = name_of(env)
        env, env_args = f"{name}()", {**keywords, **(env_args or {})}
    if minutes is not None and not 0 < minutes < math.inf:
        raise BadInput(f"minutes cannot be {minutes}: it should be above 0. Leave it out for no limit.")
    named = {"agent": agent, "size": size, "seed": seed, "frames": frames, "protocol": protocol}
    chosen = fold_case(flatten(settings or {}), "settings") | flatten(env_args or {}, "env_args.")
    chosen |= tracker_settings([track] if isinstance(track, str) else track)
    if (wrappers := chosen.get("wrappers")) is not None:
        chosen["wrappers"] = list(map(wrapper_name, wrappers if isinstance(wrappers, list | tuple) else [wrappers]))
    if twice := [key for key in named if key in chosen]:
        raise BadInput(f"settings cannot hold {twice[0]}. Give it as {twice[0]}=... instead.")
    chosen = as_stored({key: value for key, value in named.items() if value is not None} | chosen)
    wanted = resolve_named(env, chosen, tell, final=False)
    folder = default_folder(wanted) if run_dir is None else Path(run_dir)
    invocation = training.Invocation(
        folder,
        minutes,
        serial,
        init_from=None if init_from is None else Path(init_from),
        init_checkpoint=init_checkpoint,
        change=as_stored(fold_case(flatten(change or {}), "change")),
        callbacks=Callbacks(on_episode, on_evaluation),
    )
    told: set[str] = set()

    def show(status: Status) -> None:
        for warning in (warning for warning in status.warnings if warning.name not in told):
            told.add(warning.name)
            tell(f"Warning: {warning}")

    if training.train(wanted, list(chosen), invocation, tell, show) is not None:
        raise KeyboardInterrupt
    return folder


def evaluate(
    run: Place,
    episodes: int = 10,
    *,
    seed: int = 0,
    mixture: int | str | None = None,
    video: Place | None = None,
    protocol: str | None = None,
    checkpoint: int | str = "last",
) -> scoring.Scores:
    """Score the run's weights, as `ngu eval` does. The result's `checkpoint` says which played."""
    if episodes < 1:
        raise BadInput(f"episodes cannot be {episodes}: it should be 1 or more.")
    film = Path(video) if video else None
    return scoring.evaluate(
        Path(run), episodes, seed, _quiet, mixture=mixture, video=film, protocol=protocol, checkpoint=checkpoint
    )


def load(
    run: Place, *, mixture: int | str | None = None, seed: int = 0, checkpoint: int | str = "last"
) -> TrainedAgent:
    """The run's agent. `mixture` and `checkpoint` are as for `ngu eval`, and `seed` drives its random steps."""
    return TrainedAgent(Path(run), mixture, seed, checkpoint, warnings.warn)


def export(
    run: Place, file: Place, *, checkpoint: int | str = "last", mixture: int | str | None = None
) -> dict[str, Any]:
    """Write the policy as an ONNX file, as `ngu export` does. Returns the file's metadata."""
    from ..experiments.export.file import export

    return export(Path(run), Path(file), warnings.warn, checkpoint=checkpoint, mixture=mixture)


def evaluations(run: Place) -> list[Evaluation]:
    """Those made during training, the earliest first."""
    RunFolder(Path(run)).manifest()
    return [Evaluation(**row) for row in read_log(Path(run), "evaluations")]


def health(run: Place) -> list[HealthWarning]:
    """The warnings of `ngu status`. A healthy run has none."""
    return warnings_of(Path(run))
