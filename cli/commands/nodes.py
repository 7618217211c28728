"""The long-lived parts of a cluster."""

from pathlib import Path
from typing import Annotated

import typer

from ...cluster.ray.address import HeadAddress
from ...config.settings import MAX_ACTORS
from ..app import app, out


@app.command()
def head(
    address: Annotated[str, typer.Argument(metavar="HOST:PORT", help="This machine, as the other nodes reach it.")],
    dashboard_host: Annotated[str, typer.Option(help="Where the dashboard listens.")] = "127.0.0.1",
    dashboard_port: Annotated[int, typer.Option(min=1, max=65535)] = 8265,
    state_dir: Annotated[
        Path | None, typer.Option(help="Keep Ray's state here, so that runs outlast a restart.")
    ] = None,
    ignore_sigterm: Annotated[
        bool, typer.Option("--ignore-sigterm", help="End on SIGINT alone, so that runs can save when a job is ended.")
    ] = False,
) -> None:
    """Run the head of a Ray cluster, which contacts nothing outside it."""
    from ...cluster.ray import nodes

    where = HeadAddress.parse(address)
    nodes.serve_head(where, dashboard_host, dashboard_port, state_dir, out.print, ignore_sigterm=ignore_sigterm)


@app.command()
def worker(
    address: Annotated[str, typer.Argument(metavar="HOST:PORT", help="The cluster's head.")],
    actors: Annotated[int | None, typer.Option(min=1, max=MAX_ACTORS, help="Default: one for each core.")] = None,
) -> None:
    """Lend this machine to a cluster, for actors. It joins again whenever the head comes back."""
    from ...cluster import limits
    from ...cluster.ray import nodes

    nodes.serve_worker(HeadAddress.parse(address), actors or limits.cores(), out.print)
