"""Training a run, and looking at it or scaling it meanwhile."""

import json
import shlex
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import typer

from ...config.settings import MAX_ACTORS
from ...config.text import fold_case, read_pairs
from ..app import AsJson, Run, app, err, out, takes_run_options
from ..display import ProgressDisplay, facts, table, warning_lines
from ..options import RunOptions


@dataclass(frozen=True)
class TrainOptions(RunOptions):
    init_from: Annotated[Path | None, typer.Option(metavar="RUN", help="Start a new run from this one's weights.")] = (
        None
    )
    init_checkpoint: Annotated[str, typer.Option(metavar="WHICH", help="Of that run: best, last or frames.")] = "last"
    change: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Resume with this setting changed; repeatable.")
    ] = None


@takes_run_options
def train(options: TrainOptions) -> None:
    """Train an agent. The same command on an existing run resumes it."""
    from ...cluster import training

    settings, chosen = options.settings(err.print)
    change = fold_case(read_pairs(options.change or [], "--change"), "--change")
    invocation = training.Invocation(
        options.folder(settings),
        options.minutes,
        options.serial,
        options.redis,
        options.address,
        options.init_from,
        options.init_checkpoint,
        change,
    )
    with closing(ProgressDisplay(out)) as display:
        signal = training.train(
            settings, chosen, invocation, out.print, lambda now: display.show(now.as_dict()), err.print
        )
    out.print(f"To score the run: ngu eval {shlex.quote(str(invocation.run_dir))}")
    if signal is not None:
        raise typer.Exit(128 + signal)


@app.command()
def status(run: Run, as_json: AsJson = False) -> None:
    """Show how a run is doing, or how it ended."""
    from ...tracking.folder import RunFolder

    now = RunFolder(run).status()
    if "warnings" not in now or now["state"] not in ("filling", "training"):  # no driver is judging it
        from ...tracking.health import warnings_of

        now["warnings"] = [asdict(warning) for warning in warnings_of(run)]
    now |= {key: now.get(key) for key in ("best_score", "best_frames", "best_cut", "device", "inference_batch")}
    if as_json:
        print(json.dumps(now))
        return
    extras = {
        "dashboard": now["dashboard_url"],
        "token file": now["dashboard_url"] and now["dashboard_token_file"],
        "processes": ", ".join(f"{process['role']} {process['pid']}" for process in now["processes"]),
        "error": now["error"],
    }
    out.print(table(facts(now) | {name: value for name, value in extras.items() if value}), soft_wrap=False)
    for line in warning_lines(now).values():
        out.print(line, style="yellow")


@app.command()
def scale(run: Run, actors: Annotated[int, typer.Argument(metavar="N", min=1, max=MAX_ACTORS)]) -> None:
    """Change the number of actors in a run that is training."""
    from ...cluster import scaling

    scaling.scale(run, actors, err.print)
    out.print(f"{run} is moving to {actors} actor{'s' * (actors > 1)}.")
