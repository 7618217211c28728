"""Studies and their reports."""

import shlex
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from ..app import app, err, out
from ..display import StudyDisplay, study_plan, table


@app.command()
def study(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="TOML with name, envs, agents, seeds and frames.")],
    folder: Annotated[Path | None, typer.Option("--dir", help="The study's folder. Default: runs/NAME.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Runs at a time. Default: as many as have room.")] = None,
    address: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Use the Ray cluster with this head.")
    ] = None,
    serial: Annotated[bool, typer.Option("--serial", help="Keep each run in one process, without Ray.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and show the plan, and train nothing.")] = False,
    shard: Annotated[
        str | None, typer.Option(metavar="K/N", help="Run share K of N, so that several calls fill one folder.")
    ] = None,
) -> None:
    """Train and score every agent on every environment with every seed. The same command resumes it."""
    from ...experiments.studies.run import open_study

    work = open_study(file, folder, shard, err.print)
    work.check(local=address is None)
    room = work.room(jobs, address, serial=serial)
    out.print(table(study_plan(work, len(work.left()), room.words)), soft_wrap=False)
    if dry_run:
        return
    with closing(StudyDisplay(out)) as display:
        tally = work.carry_out(room, out.print, display.show)
    out.print(f"{tally.finished} of {tally.runs} runs are finished.")
    out.print(f"To see them: ngu report {shlex.quote(str(work.folder))} --output report.html")
    if tally.signal is not None:
        raise typer.Exit(128 + tally.signal)
    tally.raise_failures()


@app.command()
def report(
    paths: Annotated[list[Path], typer.Argument(metavar="RUN_OR_STUDY...", help="Run folders and study folders.")],
    output: Annotated[Path, typer.Option(metavar="FILE.html", help="The page.")] = Path("report.html"),
    measure: Annotated[
        str, typer.Option(metavar="NAME", help="Compare by this number in the episodes' info, such as success.")
    ] = "",
) -> None:
    """Compare runs on one page, whose data and figures also come as CSV, LaTeX, SVG and PDF."""
    from ...experiments.reports.page import report as write

    folder = write(paths, output, measure)
    out.print(f"The report is in {output}, and its tables and figures are in {folder}")
