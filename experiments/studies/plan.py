"""A study file, read and checked, as the list of its runs."""

import itertools
import json
import math
import re
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from ...config.errors import BadInput
from ...config.resolve import resolve, validate
from ...config.settings import Count, Positive, Section, Settings
from ...config.text import flatten, fold_case, read_table
from ...envs.names import identify, is_atari
from ...tracking.folder import folder_name

MAX_RUNS = 2000
SEED = "{seed}"  # a setting with this value gets each run's seed
MAX_POINT_LETTERS = 70  # in a folder's name
OWN_KEYS = ("env", "agent", "seed", "frames")

Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")
]
Names = Annotated[list[str], BeforeValidator(lambda x: [x] if isinstance(x, str) else x), Field(min_length=1)]


class StudyFile(Section):
    name: Name
    envs: Names
    agents: Names
    seeds: Annotated[list[Annotated[Count, Field(strict=True)]], Field(min_length=1)]
    frames: Positive
    size: str = "small"
    minutes: Annotated[float, Field(gt=0)] | None = None
    episodes: Annotated[Count, Field(ge=0)] = 5
    settings: dict[str, Any] = Field(default_factory=dict)
    variants: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    protocol: str = ""
    grid: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class PlannedRun:
    folder: str  # within the study's
    variant: str
    chosen: dict[str, Any]  # flat
    settings: Settings
    per_seed: list[str]  # the settings that follow the seed
    swept: dict[str, Any] = field(default_factory=dict)  # its point of the grid

    def describe(self) -> str:
        return describe(self.settings.env, self.settings.agent, self.variant, self.swept)


def read_study(path: Path) -> StudyFile:
    table = fold_case(read_table(path), str(path))
    if missing := [key for key in ("name", "envs", "agents", "seeds", "frames") if key not in table]:
        given = f" It has {', '.join(table)}." if table else ""
        raise BadInput(f"{path} lacks {', '.join(missing)}, which every study needs.{given}")
    if isinstance(seeds := table["seeds"], int | str):
        raise BadInput(f"seeds = {seeds} in {path} could be a count or one seed. Write a list, such as [0, 1, 2].")
    axes = [table.get(key) for key in ("envs", "agents", "seeds", "variants")]
    axes += flatten(table["grid"]).values() if isinstance(table.get("grid"), dict) else []
    if (count := math.prod(max(len(axis), 1) for axis in axes if isinstance(axis, list | dict))) > MAX_RUNS:
        raise BadInput(f"{path} makes {count:,} runs, and the limit is {MAX_RUNS:,}. Split it into several studies.")
    return validate(StudyFile, table)


def plan(study: StudyFile, tell: Callable[[str], None] = print) -> list[PlannedRun]:
    """Seed by seed, so that a study that is part done already compares everything."""
    found = list(map(identify, study.envs))
    for note in filter(None, (env.note for env in found if not study.protocol)):
        tell(note)
    envs = [env.name for env in found]
    if study.protocol and not any(map(is_atari, envs)):
        raise BadInput(f"The protocol {study.protocol} is for Atari games, and the study has none. Leave it out.")
    shared = _settings(study.settings, "[settings]")
    variants = {name: shared | _settings(own, f"The variant {name}") for name, own in study.variants.items()}
    runs, points, warnings = [], _points(study), []
    for seed, env, agent, variant, point in itertools.product(
        study.seeds, envs, study.agents, variants or [""], points
    ):
        given = variants.get(variant, shared) | point
        per_seed = [key for key, value in given.items() if value == SEED]
        protocol = {"protocol": study.protocol} if study.protocol and is_atari(env) else {}
        chosen = {"size": study.size} | protocol | given | dict.fromkeys(per_seed, seed)
        chosen |= {"agent": agent, "seed": seed, "frames": study.frames}
        try:
            settings = resolve(env, chosen, atari=is_atari(env), tell=warnings.append)
        except BadInput as error:
            raise BadInput(f"For {describe(env, agent, variant, point)}: {error}") from None
        stored = flatten(settings.model_dump())  # in which 1 and 1.0, or 1000 and "1k", are one value
        swept = {key: value if value == SEED else stored.get(key, value) for key, value in point.items()}
        name = folder_name(env[:60], settings.agent, variant[:40], _point_name(swept), f"seed{seed}")
        runs.append(PlannedRun(name, variant, chosen, settings, per_seed, swept))
    for warning in dict.fromkeys(warnings):
        tell(warning)
    name, count = Counter(run.folder.casefold() for run in runs).most_common(1)[0]
    if count > 1:
        raise BadInput(
            f"{count} runs would share the folder {name}. An environment, an agent, a seed or a value of the grid "
            "is listed twice, or two variants' names are too alike. Remove or rename one."
        )
    return runs


def describe(env: str, agent: str, variant: str, point: dict[str, Any] | None = None) -> str:
    values = "".join(f", {key} = {value}" for key, value in (point or {}).items())
    return f"{agent} on {env}" + (f", variant {variant}" if variant else "") + values


def _points(study: StudyFile) -> list[dict[str, Any]]:
    """Every combination of the grid's values. With no grid, that is one which sets nothing."""
    grid = _settings(study.grid, "[grid]")
    for key, values in grid.items():
        if not isinstance(values, list) or not values:
            raise BadInput(
                f"[grid] gives {key} = {values}. Write a list of the values to try, or move it to [settings]."
            )
        if clash := [name for name, own in study.variants.items() if key in _settings(own, f"The variant {name}")]:
            raise BadInput(f"Both [grid] and the variant {clash[0]} set {key}. Remove one.")
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def _point_name(point: dict[str, Any]) -> str:
    """It depends on nothing else in the grid, so a run keeps its folder when the grid grows or is reordered."""
    text = "-".join(f"{key}_{json.dumps(point[key], default=str)}" for key in sorted(point))
    if re.fullmatch(rf'[a-z0-9_."-]{{,{MAX_POINT_LETTERS}}}', text):
        return text.replace('"', "")
    return f"{re.sub(r'[^A-Za-z0-9.-]+', '_', text)[:MAX_POINT_LETTERS]}-{zlib.crc32(text.encode()):08x}"


def _settings(table: dict[str, Any], where: str) -> dict[str, Any]:
    flat = fold_case(flatten(table), where)
    if own := [key for key in OWN_KEYS if key in flat]:
        raise BadInput(f"{where} sets {own[0]}, which the study's own lists and frames decide. Remove it there.")
    return flat
