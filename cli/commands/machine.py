"""Checking and timing this machine."""

import json
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from ...config.text import fold_case, read_pairs
from ..app import AsJson, app, err, out
from ..display import speeds

if TYPE_CHECKING:
    from ...experiments.doctor import Finding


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
    if faults := _report(findings, as_json=as_json):
        raise typer.Exit(2 if faults == ["environment"] else 1)


@app.command()
def gpu_check(
    pairs: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting for every check; repeatable.")
    ] = None,
    serial: Annotated[bool, typer.Option("--serial", help="Time the training in one process, without Ray.")] = False,
    as_json: AsJson = False,
) -> None:
    """Compare this machine's GPU with its CPU, train on it briefly, and time it."""
    from ...experiments.gpu_check import check_gpu

    with redirect_stdout(sys.stderr):
        findings = dict(check_gpu(fold_case(read_pairs(pairs or [], "--set"), "--set"), serial=serial, tell=err.print))
    if _report(findings, as_json=as_json):
        raise typer.Exit(1)


def _report(findings: Mapping[str, "Finding"], *, as_json: bool) -> list[str]:
    """Print them. Returns the names of the faults."""
    width = max(12, *(len(name) + 1 for name in findings))
    if as_json:
        print(json.dumps({name: asdict(finding) for name, finding in findings.items()}))
    for name, finding in () if as_json else findings.items():
        fix = f"\n{'':{6 + width}}Fix: {finding.fix}" if finding.fix else ""
        out.print(f"{finding.state:6}{name:{width}}{finding.detail}{fix}")
    return [name for name, finding in findings.items() if finding.state == "fault"]


@app.command()
def bench(
    size: Annotated[str, typer.Option(help="small, large or paper.")] = "small",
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
