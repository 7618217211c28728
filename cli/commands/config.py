"""Printing and explaining settings."""

import sys
from contextlib import redirect_stdout

from ...config.text import to_toml
from ..app import err, takes_run_options
from ..options import RunOptions


@takes_run_options
def config(options: RunOptions) -> None:
    """Print the settings that train would use, as TOML that --config reads back."""
    from ...cluster.training import try_out

    with redirect_stdout(sys.stderr):  # a user's environment may print
        settings, _ = options.settings(err.print)
        try_out(settings)
    sys.stdout.write(to_toml(settings))
