"""Checking and timing this machine."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Annotated

import typer

from ...config.text import read_pairs
from ..app import AsJson, app, err, out
from ..display import speeds


@app.command()
def doctor(
    env: Annotated[str | None, typer.Argument(metavar="[ENV]", help="An environment to try as well.")] = None,
    env_arg: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="For it; repeatable.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check the install, this machine and an environment, and say how to fix each fault."""
    from ...experiments.doctor import examine

    with redirect_stdout(sys.stderr):
        findings = dict(examine(env, read_pairs(env_arg or [], "--env-arg")))
    if as_json:
        print(json.dumps({name: asdict(finding) for name, finding in findings.items()}))
    for name, finding in () if as_json else findings.items():
        out.print(
            f"{finding.state:6}{name:12}{finding.detail}" + (f"\n{'':18}Fix: {finding.fix}" if finding.fix else "")
        )
    if faults := [name for name, finding in findings.items() if finding.state == "fault"]:
        raise typer.Exit(2 if faults == ["environment"] else 1)


@app.command()
def bench(
    size: Annotated[str, typer.Option(help="small or paper.")] = "small",
    game: Annotated[str, typer.Option(help="An Atari game.")] = "MontezumaRevenge",
    rounds: Annotated[int, typer.Option(min=1, help="Each figure is the median of this many turns.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Time the emulator, an actor, the learner and replay, on one thread."""
    from ...experiments import bench as benchmark

    figures = asdict(benchmark.bench(size, rounds, err.print, game))
    if as_json:
        print(json.dumps(figures))
    else:
        out.print(speeds(figures))
