"""A study file, read and checked, as the list of its runs."""

import itertools
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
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


@dataclass(frozen=True)
class PlannedRun:
    folder: str  # within the study's
    variant: str
    chosen: dict[str, Any]  # flat
    settings: Settings
    per_seed: list[str]  # the settings that follow the seed


def read_study(path: Path) -> StudyFile:
    table = fold_case(read_table(path), str(path))
    if missing := [key for key in ("name", "envs", "agents", "seeds", "frames") if key not in table]:
        given = f" It has {', '.join(table)}." if table else ""
        raise BadInput(f"{path} lacks {', '.join(missing)}, which every study needs.{given}")
    if isinstance(seeds := table["seeds"], int | str):
        raise BadInput(f"seeds = {seeds} in {path} could be a count or one seed. Write a list, such as [0, 1, 2].")
    sizes = [
        len(table[key]) for key in ("envs", "agents", "seeds", "variants") if isinstance(table.get(key), list | dict)
    ]
    if (count := math.prod(max(size, 1) for size in sizes)) > MAX_RUNS:
        raise BadInput(f"{path} makes {count:,} runs, and the limit is {MAX_RUNS:,}. Split it into several studies.")
    return validate(StudyFile, table)


def plan(study: StudyFile, tell: Callable[[str], None] = print) -> list[PlannedRun]:
    """Seed by seed, so that a study that is part done already compares everything."""
    found = list(map(identify, study.envs))
    for note in filter(None, (env.note for env in found)):
        tell(note)
    envs = [env.name for env in found]
    shared = _settings(study.settings, "[settings]")
    variants = {name: shared | _settings(own, f"The variant {name}") for name, own in study.variants.items()}
    runs = []
    for seed, env, agent, variant in itertools.product(study.seeds, envs, study.agents, variants or [""]):
        given = variants.get(variant, shared)
        per_seed = [key for key, value in given.items() if value == SEED]
        chosen = {"size": study.size} | given | dict.fromkeys(per_seed, seed)
        chosen |= {"agent": agent, "seed": seed, "frames": study.frames}
        try:
            settings = resolve(env, chosen, atari=is_atari(env))
        except BadInput as error:
            raise BadInput(f"For {describe(env, agent, variant)}: {error}") from None
        name = folder_name(env[:60], settings.agent, variant[:40], f"seed{seed}")
        runs.append(PlannedRun(name, variant, chosen, settings, per_seed))
    name, count = Counter(run.folder.casefold() for run in runs).most_common(1)[0]
    if count > 1:
        raise BadInput(
            f"{count} runs would share the folder {name}. An environment, an agent or a seed is listed twice, "
            "or two variants' names are too alike. Remove or rename one."
        )
    return runs


def describe(env: str, agent: str, variant: str) -> str:
    return f"{agent} on {env}" + (f", variant {variant}" if variant else "")


def _settings(table: dict[str, Any], where: str) -> dict[str, Any]:
    flat = fold_case(flatten(table), where)
    if own := [key for key in OWN_KEYS if key in flat]:
        raise BadInput(f"{where} sets {own[0]}, which the study's own lists and frames decide. Remove it there.")
    return flat
