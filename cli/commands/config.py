"""Printing and explaining settings."""

import sys
from contextlib import closing, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from ...config import explain
from ...config.errors import BadInput, EnvFailure
from ...config.layers import Layer, merge, preset_layers
from ...config.protocols import beneath, family
from ...config.resolve import layers_under, resolve
from ...config.settings import Settings
from ...config.text import flatten, fold_case
from ...tracking.folder import RunFolder
from ..app import err, takes_run_options
from ..options import RunOptions


@dataclass(frozen=True)
class ConfigOptions(RunOptions):
    explain: Annotated[
        str | None, Option(metavar="KEY", help="One setting's meaning, range and value, and what set it.")
    ] = None
    changed: Annotated[bool, Option("--changed", help="Only what differs from the environment's defaults.")] = False


@takes_run_options
def config(options: ConfigOptions) -> None:
    """Print the settings that train would use, as TOML that --config reads back. With --run-dir, that run's."""
    from ...envs.names import is_atari

    if options.explain is not None and options.changed:
        raise BadInput("--explain shows one setting, and --changed lists several. Leave one out.")
    run = options.run_dir
    with redirect_stdout(sys.stderr):  # a user's environment may print
        settings, layers = _stored(run, options) if run and RunFolder(run).holds_run() else _new(options)
        seen = "" if options.changed or options.explain is not None else _seen(settings)
    atari = is_atari(settings.env)
    if options.explain is not None:
        [key] = fold_case({options.explain.strip(): None}, "--explain")
        sys.stdout.write(explain.explain(key, settings, layers, atari=atari))
    else:
        only = explain.changed(settings, atari=atari) if options.changed else None
        sys.stdout.write(seen + explain.commented(settings, atari=atari, only=only))


def _seen(settings: Settings) -> str:
    """As comments. A stored run's settings are printed even where its environment or its parts cannot be built."""
    from ...agents.agent import Agent
    from ...envs.guard import START_FACTOR, guarded
    from ...envs.make import make_envs
    from ...envs.summary import summary

    try:
        with guarded(settings.actor.timeout_seconds * START_FACTOR), closing(make_envs(settings, 1)) as envs:
            text = summary(settings, envs.spec, envs.spaces)
        text += f"\n{Agent(settings, envs.spec).describe_size()}"
    except (BadInput, EnvFailure) as error:
        text = f"What the agent sees cannot be shown here. {error}"
    return "".join(f"# {''.join(filter(str.isprintable, line))}\n" for line in text.splitlines()) + "\n"


def _new(options: RunOptions) -> tuple[Settings, list[Layer]]:
    from ...cluster.training import try_out
    from ...envs.names import is_atari, resolve_named

    if options.run_dir:
        err.print(f"{options.run_dir} holds no run, so these are the settings of a new one.")
    given = options.layers(err.print)
    try_out(settings := resolve_named(options.env, merge(given), err.print))
    given.append(Layer("flag", "", {"env": settings.env}))
    return settings, [*layers_under(settings.env, merge(given), atari=is_atari(settings.env)), *given]


def _stored(run: Path, options: RunOptions) -> tuple[Settings, list[Layer]]:
    """The run's own options need not be repeated. Any that are given must be ones that a resume would accept."""
    from ...cluster.startup.amendments import resumed
    from ...envs.names import identify, is_atari

    folder, given = RunFolder(run), options.layers(err.print)
    stored, chosen = folder.settings(), merge(given)
    values, atari = flatten(stored.model_dump()), is_atari(stored.env)
    env = stored.env if options.env == stored.env else identify(options.env).name  # which imports the user's module
    same_rules = "protocol" in chosen and family(str(chosen["protocol"])) == family(stored.protocol)
    wanted = resolve(stored.env, (values if same_rules else beneath(values, chosen)) | chosen, atari=atari).model_copy(
        update={"env": env}
    )
    layers = explain.stored_layers(stored, preset_layers(stored.env, values, atari=atari), folder.manifest()["chosen"])
    settings = resumed(folder, wanted, list(chosen), {}, repeated=False)
    return settings, [*layers, *given, *explain.change_layers(settings, folder.changes())]
