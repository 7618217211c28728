"""The entry point, which turns errors into exit statuses."""

import sys

from ..config.errors import BadInput, RunFailure
from .app import app, err

from .commands import train, config, evaluate, study, machine, nodes  # noqa: F401  # isort: skip  # in the help's order


def main() -> None:
    try:
        app(prog_name="ngu")
    except (BadInput, RunFailure) as error:
        err.print(f"Error: {error}")
        sys.exit(2 if isinstance(error, BadInput) else 1)
