"""Runs, studies and benchmarks in the terminal."""

import time
from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from ..experiments.studies.run import Study, Tally

PLAIN_SECONDS = 15


def console(*, stderr: bool = False) -> Console:
    """A console that prints users' text as it is."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def facts(status: Mapping[str, Any]) -> dict[str, str]:
    shown = {
        "state": status["state"],
        "frames": f"{status['frames']:,} of {status['frames_target']:,} ({status['frames_per_second']:,.0f}/s)",
        "updates": f"{status['updates']:,} ({status['updates_per_second']:.1f}/s)",
        "replay": f"{status['replay_steps']:,} steps in {status['replay_bytes'] / 1e6:,.0f} MB",
        "ratio": f"{status['replay_ratio']:.2f} of {status['replay_ratio_target']:g}",
        "actors": str(status["actors"]) if status.get("actors") else None,
        "bottleneck": _bottleneck(status),
        "restarts": str(status["restarts"]) if status["restarts"] else None,
        "environment errors": f"{status['env_errors']:,}" if status.get("env_errors") else None,
        "first reward": first_reward(status["first_reward_frames"]) if "first_reward_frames" in status else None,
        "actors' score": _number(status["actor_score"]),
        "evaluator's score": _number(status["evaluator_score"]),
        "best evaluation": _best(status),
        "coverage": _number(status.get("coverage")),
        "time": _duration(status["seconds"]),
        "time left": _duration(status["seconds_left"]),
        "device": status.get("device"),
    }
    if not status["replay_ratio_target"]:  # there is no replay
        del shown["replay"], shown["ratio"]
    return {name: value for name, value in shown.items() if value is not None}


def warning_lines(status: Mapping[str, Any]) -> dict[str, str]:
    """By the warning's name."""
    return {each["name"]: f"Warning: {each['evidence']} {each['advice']}" for each in status.get("warnings", ())}


def first_reward(frames: int | None) -> str:
    return "none yet" if frames is None else f"at frame {frames:,}"


def table(rows: Mapping[str, str]) -> Table:
    grid = Table.grid(padding=(0, 2))
    for name, value in rows.items():
        grid.add_row(Text(name, style="bold"), Text(value))
    return grid


def speeds(figures: Mapping[str, Any]) -> Table:
    """What `ngu bench` measured."""
    precision = "with" if figures["bfloat16"] else "without"
    shown = Table("", "steps/s", "", title=f"{figures['game']}, {figures['size']}, one thread, {precision} bfloat16")
    shown.columns[1].justify = "right"
    for label, key, others in (
        ("bare emulator", "emulator", {}),
        ("actor", "actor", {"the emulator": "emulator", "plain": "actor_plain"}),
        ("actor, plain", "actor_plain", {}),
        ("learner", "learner", {"plain": "learner_plain"}),
        ("learner, plain", "learner_plain", {}),
        ("replay inserts", "replay_inserts", {"at 10 times the size": "replay_inserts_10x"}),
        ("replay samples", "replay_samples", {"at 10 times the size": "replay_samples_10x"}),
    ):
        ratios = (f"{figures[key] / figures[other]:.2f} x {name}" for name, other in others.items())
        shown.add_row(label, f"{figures[key]:,.0f}", ", ".join(ratios))
    shown.caption = (
        f"Replay takes {figures['replay_bytes_per_step']:.0f} bytes a step. "
        f"Loading weights takes at most {figures['weight_refresh_share']:.1%} of an actor's time."
    )
    return shown


def study_plan(study: "Study", left: int, room: str) -> dict[str, str]:
    file, runs = study.file, study.runs
    swept = {key: dict.fromkeys(str(run.swept[key]) for run in study.planned) for key in study.planned[0].swept}
    rows = {
        "study": file.name,
        "folder": str(study.folder),
        "environments": ", ".join(dict.fromkeys(run.settings.env for run in runs)),
        "agents": ", ".join(dict.fromkeys(run.settings.agent for run in runs)),
        "protocol": "; ".join(dict.fromkeys(run.settings.protocol for run in runs if run.settings.protocol)),
        "variants": ", ".join(file.variants),
        "grid": "; ".join(f"{key} = {', '.join(values)}" for key, values in swept.items()),
        "seeds": ", ".join(map(str, file.seeds)),
        "shard": f"{study.shard} of {len(study.planned)} runs" * (study.shard.total > 1),
        "each run": f"{file.frames:,} frames" + (f" or {file.minutes:g} minutes" if file.minutes else ""),
        "scored by": f"{file.episodes} episodes" if file.episodes else "",
        "runs": f"{len(runs)}, of which {len(runs) - left} finished" + (f"; {room}" if left else ""),
    }
    return {name: value for name, value in rows.items() if value}


class Display:
    """A live panel in a terminal, and a line now and then in a log."""

    def __init__(self, out: Console) -> None:
        self._out = out
        self._live = Live(console=out, auto_refresh=False) if out.is_interactive else None
        self._printed = ("", 0.0)
        self._warned: set[str] = set()

    def put(self, done: float, rows: Mapping[str, str], state: str, warnings: Mapping[str, str] | None = None) -> None:
        """A log gets a line at once when `state` changes, and each of the named `warnings` once."""
        warnings = warnings or {}
        if self._live:
            self._live.start()
            alarms = Table.grid()  # which wraps them
            for line in warnings.values():
                alarms.add_row(Text(line, style="yellow"))
            self._live.update(Group(ProgressBar(1, done, width=50), Text(), table(rows), alarms), refresh=True)
            return
        for name in (name for name in warnings if name not in self._warned):
            self._warned.add(name)
            self._out.print(warnings[name])
        if state != self._printed[0] or time.monotonic() > self._printed[1] + PLAIN_SECONDS:
            self._printed = state, time.monotonic()
            self._out.print(" | ".join(f"{name} {value}" for name, value in rows.items()))

    def close(self) -> None:
        if self._live:
            self._live.stop()


class ProgressDisplay(Display):
    _began: float | None = None

    def show(self, status: Mapping[str, Any]) -> None:
        self._began = self._began or time.monotonic()
        spent, left = time.monotonic() - self._began, status["seconds_left"]
        done = float(status["state"] == "finished") if left is None else spent / max(spent + left, 1e-9)
        self.put(done, facts(status), status["state"], warning_lines(status))


class StudyDisplay(Display):
    def show(self, tally: "Tally") -> None:
        rows = {
            "progress": f"{tally.done / tally.runs:.0%}",
            "finished": f"{tally.finished} of {tally.runs}",
            "failed": str(len(tally.failures) or ""),
            "running": ", ".join(tally.live),
        }
        self.put(tally.done / tally.runs, {name: value for name, value in rows.items() if value}, rows["running"])


def _bottleneck(status: Mapping[str, Any]) -> str | None:
    if status["bottleneck"] == "learner":
        return "learner (more actors would not help)"
    if status["bottleneck"] == "actors":
        spare = status.get("actors", 0) < status.get("cores", 0)
        return "actors (more would help)" if spare else "actors (more would help, on more cores)"
    return None


def _best(status: Mapping[str, Any]) -> str | None:
    frames, cut = status.get("best_frames"), status.get("best_cut")
    flag = f" ({cut} of its episodes cut short)" if cut else ""
    return None if frames is None else f"{status['best_score']:,.2f} at frame {frames:,}{flag}"


def _number(value: float | None) -> str | None:
    return None if value is None else f"{value:,.2f}"


def _duration(seconds: float | None) -> str | None:
    return None if seconds is None else str(timedelta(seconds=round(min(seconds, 1e12))))
