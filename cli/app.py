"""What the commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from .display import console

app = typer.Typer(
    help="NoisyNet and Never Give Up: reinforcement learning for hard exploration, on Ray.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
out, err = console(), console(stderr=True)

Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone.")]


def takes_run_options(command: Callable[[Any], None]) -> None:
    """Register a command whose options are the fields of its one parameter: `RunOptions`, or a subclass."""
    [parameter] = inspect.signature(command).parameters.values()
    signature = inspect.signature(parameter.annotation)

    def call(**given: Any) -> None:
        command(parameter.annotation(**given))

    call.__signature__ = signature  # pyright: ignore[reportFunctionMemberAccess]
    call.__annotations__ = {name: option.annotation for name, option in signature.parameters.items()}
    app.command(command.__name__, help=command.__doc__)(call)
