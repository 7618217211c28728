"""Studies and reports from Python."""

from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path

from ..config.errors import BadInput
from .runs import Place


def study(
    file: Place,
    *,
    folder: Place | None = None,
    jobs: int | None = None,
    shard: str | None = None,
    address: str | None = None,
    serial: bool = False,
    tell: Callable[[str], None] = print,
) -> Path:
    """Run a study file as `ngu study` does, or its share `shard`, such as "1/2". Returns the study's folder.

    Call it from the main thread: Ctrl-C then saves the live runs, and raises KeyboardInterrupt. If some runs fail, the
    rest go on, and RunFailure names them at the end.
    """
    from ..experiments.studies.run import open_study

    if jobs is not None and jobs < 1:
        raise BadInput(f"jobs cannot be {jobs}: it should be 1 or more.")
    work = open_study(Path(file), None if folder is None else Path(folder), shard, tell)
    work.check(local=address is None)
    tally = work.carry_out(work.room(jobs, address, serial=serial), tell, lambda _: None)
    if tally.signal is not None:
        raise KeyboardInterrupt
    tally.raise_failures()
    return work.folder


def report(runs: Place | Iterable[Place], output: Place = "report.html", *, measure: str = "") -> Path:
    """Write the page of `ngu report` for runs and studies. Returns the folder that holds its tables and figures."""
    from ..experiments.reports import page

    paths = [Path(runs)] if isinstance(runs, str | PathLike) else [Path(run) for run in runs]
    if not paths:
        raise BadInput("There is nothing to report on. Give at least one run or study.")
    return page.report(paths, Path(output), measure)
