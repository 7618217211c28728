"""One self-contained page from runs and studies, with its data and figures in a folder beside it."""

import base64
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from ...tracking.files import check_suffix, write_atomically, writing
from ...tracking.folder import folder_name
from . import curves, ranking, tables
from .figures import Figures
from .records import collect


def report(paths: list[Path], output: Path) -> Path:
    """Write the page. Returns the folder of CSV and SVG files."""
    check_suffix(output, "--output", (".html", ".htm"))
    collection = collect(paths)
    aggregates, found = ranking.aggregates(collection), curves.curves(collection)
    data = {
        "scores": tables.scores(collection),
        "intervals": tables.intervals(aggregates),
        "curves": curves.as_table(found),
        "protocol": tables.protocols(collection),
        "settings": tables.settings(collection),
        "runs": tables.runs(collection),
    }
    files = {f"{name}.csv": table.as_csv() for name, table in data.items()}

    def keep(svg: str | None, *words: object) -> str | None:
        """The name of the figure's file."""
        if svg is None:
            return None
        files[name := f"{folder_name(*words)}.svg"] = svg
        return name

    figures = Figures(list(dict.fromkeys(group.label for group in collection.groups)))
    compared = [(each, keep(figures.intervals(each), "intervals", i + 1)) for i, each in enumerate(aggregates)]
    envs = {}
    for env in collection.by_env():
        own = [curve for curve in found if curve.group.env == env]
        drawn = {"learning": figures.learning(own), "bonus": figures.inner(own), "bandit": figures.bandit(own)}
        envs[env] = {kind: keep(svg, kind, env[:100]) for kind, svg in drawn.items()}
    page = _template().render(collection=collection, data=data, files=files, compared=compared, envs=envs)

    folder = output.with_name(f"{output.stem}_files")
    with writing(output, "--output"):
        folder.mkdir(exist_ok=True)
        for name, text in files.items():
            write_atomically(folder / name, text.encode(), durable=False)
        write_atomically(output, page.encode(), durable=False)
    return folder


def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"cell": _cell, "base64": lambda text: base64.b64encode(text.encode()).decode()}
    return environment.from_string(resources.files(__package__ or "").joinpath("page.html").read_text("utf-8"))


def _cell(value: Any, column: str) -> str:
    if value is None:
        return "\N{EN DASH}"
    if column == "human_normalised":
        return f"{value:.1%}"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if column == "frames" else str(value)
