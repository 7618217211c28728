"""Scoring, exporting and drawing a trained agent."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ..app import AsJson, Run, app, err, out
from ..display import first_reward, table

Mixture = Annotated[
    str | None, typer.Option(help="The policy: 0 or greedy, up to the most exploring, which is explore; or best.")
]
Which = Annotated[
    str, typer.Option(metavar="best|last|FRAMES", help="The weights: see tracking.keep_frames for FRAMES.")
]


@app.command("eval")
def evaluate(
    run: Run,
    episodes: Annotated[int, typer.Option(min=1)] = 10,
    seed: Annotated[int, typer.Option(min=0, help="For the environment and the policy's random steps.")] = 0,
    noise: Annotated[bool, typer.Option("--noise", help="Keep NoisyNet's noise on.")] = False,
    mixture: Mixture = None,
    video: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Film the first episode, as .mp4, .webm or .gif.")
    ] = None,
    as_json: AsJson = False,
    protocol: Annotated[
        str | None, typer.Option(help="For Atari: ngu, sticky or atari100k. Default: the run's own.")
    ] = None,
    checkpoint: Which = "last",
) -> None:
    """Score a run's last checkpoint, or its best weights."""
    from ...experiments.evaluation import scoring

    with redirect_stdout(sys.stderr):
        scores = scoring.evaluate(
            run,
            episodes,
            seed,
            err.print,
            noisy=noise,
            mixture=mixture,
            video=video,
            checkpoint=checkpoint,
            protocol=protocol,
        )
    if video:
        err.print(f"The film is in {video}")
    if as_json:
        print(json.dumps(asdict(scores)))
        return
    rows = {"environment": scores.env, "trained for": f"{scores.frames:,} frames", "mixture": str(scores.mixture)}
    rows |= {"first reward": first_reward(scores.first_reward_frames), "mean score": f"{scores.mean:,.2f}"}
    if scores.cut:
        others = "" if scores.mean_uncut is None else f"; the others' is {scores.mean_uncut:,.2f}"
        rows["episodes cut"] = f"{scores.cut} of {len(scores.scores)} hit a limit, and the mean includes them{others}"
    if scores.protocol:
        moved = f", but trained under {scores.trained_protocol}" * (scores.protocol != scores.trained_protocol)
        rows["protocol"] = scores.protocol + moved
    if checkpoint != "last":
        rows["checkpoint"] = scores.checkpoint
    if scores.env_errors:
        rows["environment errors"] = f"{scores.env_errors:,}"
    if scores.human_normalised is not None:
        rows["human-normalised"] = f"{scores.human_normalised:.1%}"
    out.print(table(rows | {f"mean {key}": f"{value:,.6g}" for key, value in scores.info.items()}))


@app.command()
def export(
    run: Run,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Such as policy.onnx.")],
    checkpoint: Which = "last",
    mixture: Mixture = None,
) -> None:
    """Write a run's policy as an ONNX file, which plays without this package."""
    from ...experiments.export.file import export

    about = export(run, file, err.print, checkpoint=checkpoint, mixture=mixture)
    out.print(f"The policy from frame {about['frames']:,} is in {file}. Its metadata describes its inputs.")
    if about["epsilon"]:
        out.print(f"It is greedy, while `ngu eval` takes {about['epsilon']:.1%} of its actions at random.")


@app.command()
def draw(
    run: Run,
    output: Annotated[Path | None, typer.Option(help="A .png, .svg or .pdf file. Default: RUN/paths.png.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Picks the maze, or the games.")] = 0,
    steps: Annotated[int, typer.Option(min=1, help="To play for Montezuma's map.")] = 40_000,
) -> None:
    """Draw where an agent goes: its path in the Disco Maze, or a map of its visits in Montezuma's Revenge."""
    from ...experiments.evaluation import paths, visits
    from ...tracking.folder import RunFolder

    output = output or run / "paths.png"
    if RunFolder(run).settings().env == "MontezumaRevenge":
        rooms = visits.draw(run, output, seed, steps, err.print)
        out.print(f"Rooms reached: {', '.join(map(str, rooms))}. The map is in {output}")
        return
    before, after = paths.draw(run, output, seed, err.print)
    out.print(f"Coverage of this maze went from {before:.0%} to {after:.0%}. The picture is in {output}")
