"""The options of `train` and `config`, and the settings that they amount to."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..config.errors import BadInput
from ..config.layers import AGENTS, Layer, merge
from ..config.legacy.settings import with_later_settings
from ..config.protocols import beneath
from ..config.settings import Settings
from ..config.text import read_file, read_pairs
from ..tracking.folder import default_folder
from ..tracking.services import tracker_settings


@dataclass(frozen=True)
class RunOptions:
    """Typer reads the command line from this signature."""

    env: Annotated[str, Argument(metavar="ENV", help="An Atari game, a Gymnasium id, module:Id or module:factory.")]
    agent: Annotated[str | None, Option(help=f"{', '.join(AGENTS)}, or module:Class. Default: ngu.")] = None
    size: Annotated[str | None, Option(help="small (the default) for two cores, large for a GPU, or paper.")] = None
    run_dir: Annotated[Path | None, Option(help="The run folder. Default: runs/ENV-AGENT-SIZE-seedS.")] = None
    frames: Annotated[str | None, Option(metavar="N", help="The run's total, such as 10M or 1e7.")] = None
    minutes: Annotated[float | None, Option(help="A time limit for this call.")] = None
    actors: Annotated[int | None, Option(min=1, help="Actor processes. Default: by the number of cores.")] = None
    seed: Annotated[int | None, Option(help="Default: 0.")] = None
    device: Annotated[str | None, Option(help="For the learner: auto (the default), cpu or cuda.")] = None
    config: Annotated[Path | None, Option(help="A TOML file of settings, as `ngu config` prints.")] = None
    sets: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting; repeatable.")] = None
    env_arg: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="For the environment; repeatable.")] = None
    redis: Annotated[
        str | None, Option(metavar="URL", envvar="NGU_REDIS_URL", help="Send weights through this Redis server.")
    ] = None
    serial: Annotated[bool, Option("--serial", help="Run every role in this process, without Ray.")] = False
    address: Annotated[str | None, Option(metavar="HOST:PORT", help="Use the Ray cluster with this head.")] = None
    protocol: Annotated[str | None, Option(help="For Atari: ngu (the default), sticky or atari100k.")] = None
    track: Annotated[
        list[str] | None, Option(metavar="NAME", help="Send the logs to wandb or mlflow too; repeatable.")
    ] = None

    def settings(self, tell: Callable[[str], None]) -> tuple[Settings, list[str]]:
        """The settings, and the keys of those that the user gave."""
        from ..envs.names import resolve_named

        chosen = merge(self.layers(tell))
        return resolve_named(self.env, chosen, tell, final=False), list(chosen)

    def layers(self, tell: Callable[[str], None]) -> list[Layer]:
        """What the user gave. Flags beat --set, which beats --config."""
        if self.minutes is not None and not 0 < self.minutes < float("inf"):
            raise BadInput(f"--minutes cannot be {self.minutes:g}: it should be above 0. Leave it out for no limit.")
        typed = read_pairs(self.sets or [], "--set")
        if "env" in typed:
            raise BadInput("--set cannot choose the environment. Give it as the first argument.")
        typed |= {f"env_args.{key}": value for key, value in read_pairs(self.env_arg or [], "--env-arg").items()}
        typed |= tracker_settings(self.track or [])
        flags = {key: getattr(self, key) for key in ("agent", "size", "frames", "actors", "seed", "device", "protocol")}
        typed |= {key: value for key, value in flags.items() if value is not None}
        filed = read_file(self.config) if self.config else {}
        self._refuse_other_preset(filed, typed)
        filed = beneath(with_later_settings(filed, tell), typed)
        return [Layer("file", str(self.config), filed), Layer("flag", "", typed)]

    def folder(self, settings: Settings) -> Path:
        return self.run_dir or default_folder(settings)

    def _refuse_other_preset(self, filed: dict[str, Any], typed: dict[str, Any]) -> None:
        """A file's settings would override the preset, and the run would carry the wrong name."""
        for key in {"agent", "size"} & filed.keys() & typed.keys():
            if str(filed[key]).lower() != str(typed[key]).lower():
                raise BadInput(
                    f"{self.config} is for {key} {filed[key]}, but the command asks for {typed[key]}. "
                    f"Remove one, or write a new file with `ngu config ENV --{key} {typed[key]}`."
                )
