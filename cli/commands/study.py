"""Studies and their reports."""

import shlex
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from ...config.errors import RunFailure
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
) -> None:
    """Train and score every agent on every environment with every seed. The same command resumes it."""
    from ...experiments.studies.plan import plan, read_study
    from ...experiments.studies.run import Study
    from ...experiments.studies.schedule import find_room
    from ...tracking.folder import folder_name

    written = read_study(file)
    work = Study(written, plan(written, err.print), folder or Path("runs", folder_name(written.name[:60])))
    work.check(local=address is None)
    left = [run for run in work.runs if not work.is_finished(run)]
    room = find_room(work.runs if written.minutes else left, jobs, address, serial=serial)  # equal time, equal cores
    out.print(table(study_plan(work, len(left), room.words)), soft_wrap=False)
    if dry_run:
        return
    with closing(StudyDisplay(out)) as display:
        tally = work.carry_out(room, out.print, display.show)
    out.print(f"{tally.finished} of {tally.runs} runs are finished.")
    out.print(f"To see them: ngu report {shlex.quote(str(work.folder))} --output report.html")
    if tally.signal is not None:
        raise typer.Exit(128 + tally.signal)
    if tally.failures:
        raise RunFailure(f"These runs failed: {', '.join(tally.failures)}. The same command tries them again.")


@app.command()
def report(
    paths: Annotated[list[Path], typer.Argument(metavar="RUN_OR_STUDY...", help="Run folders and study folders.")],
    output: Annotated[Path, typer.Option(metavar="FILE.html", help="The page.")] = Path("report.html"),
) -> None:
    """Compare runs on one page, whose data and figures also come as CSV and SVG."""
    from ...experiments.reports.page import report as write

    folder = write(paths, output)
    out.print(f"The report is in {output}, and its CSV and SVG files are in {folder}")
