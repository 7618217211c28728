"""What the commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from .display import console
from .options import RunOptions

app = typer.Typer(
    help="NoisyNet and Never Give Up: reinforcement learning for hard exploration, on Ray.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
out, err = console(), console(stderr=True)

Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone.")]


def takes_run_options(command: Callable[[RunOptions], None]) -> None:
    """Register a command whose options are the fields of `RunOptions`."""

    def call(**given: Any) -> None:
        command(RunOptions(**given))

    call.__signature__ = inspect.signature(RunOptions)  # pyright: ignore[reportFunctionMemberAccess]
    call.__annotations__ = RunOptions.__annotations__
    app.command(command.__name__, help=command.__doc__)(call)
