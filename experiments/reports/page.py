"""One self-contained page from runs and studies, with its data and figures in a folder beside it."""

import base64
import itertools
from importlib import resources
from pathlib import Path

import jinja2

from ...tracking.files import check_suffix, write_atomically, writing
from ...tracking.folder import folder_name
from . import curves, published, ranking, sweeps, tables
from .figures import Drawing, Figures
from .formats import Table, shown
from .records import collect

MEDIA_TYPES = {".csv": "text/csv", ".tex": "application/x-tex", ".svg": "image/svg+xml"}  # that the page holds


def report(paths: list[Path], output: Path, measure: str = "") -> Path:
    """Write the page. Returns the folder of its tables, as CSV and LaTeX, and its figures, as SVG and PDF."""
    check_suffix(output, "--output", (".html", ".htm"))
    collection = collect(paths, measure)
    aggregates, found = ranking.aggregates(collection), curves.curves(collection)
    data = {
        "scores": tables.scores(collection),
        "intervals": tables.intervals(aggregates),
        "protocol": tables.protocols(collection),
        "settings": tables.settings(collection),
        "runs": tables.runs(collection),
    }
    files = {
        f"{name}.csv": table.as_csv().encode() for name, table in (data | {"curves": curves.as_table(found)}).items()
    }
    extras = {
        "atari5": published.atari5_table(collection),
        "published": published.as_table(collection),
        "sweep": sweeps.as_table(collection),
    }
    files |= {f"{name}.csv": table.as_csv().encode() for name, table in extras.items() if table.rows}
    data = {name: table.filled() for name, table in (data | extras).items() if table.rows}
    headings = {name: _headings(name, table) for name, table in data.items()}
    files |= {f"{name}.tex": table.as_latex(headings[name]).encode() for name, table in data.items()}

    def keep(drawing: Drawing | None, *words: object) -> str | None:
        """The name of the figure's SVG file."""
        if drawing is None:
            return None
        name = folder_name(*words)
        files.update({f"{name}.svg": drawing.encode(), f"{name}.pdf": drawing.pdf})
        return f"{name}.svg"

    figures = Figures(list(dict.fromkeys(group.label for group in collection.groups)))
    compared = [(each, keep(figures.intervals(each), "intervals", i + 1)) for i, each in enumerate(aggregates)]
    tasks = {}
    for task, groups in collection.by_task().items():
        first = groups[0]
        own = [curve for curve in found if (curve.group.env, curve.group.protocol) == (first.env, first.protocol)]
        theirs = published.beside(first)
        drawn = {
            "evaluation": figures.evaluation(own),
            "learning": figures.learning(own, theirs),
            "sweep": figures.sweep(sweeps.effects(groups)),
            "bonus": figures.inner(own),
            "bandit": figures.bandit(own),
        }
        name = first.env[:100], first.protocol * (task != first.env)
        tasks[task] = {kind: keep(drawing, kind, *name) for kind, drawing in drawn.items()}
        tasks[task] |= {"protocol": first.protocol, "published": bool(theirs)}
        tasks[task]["cut"] = any(run.evaluations_cut for group in groups for run in group.runs)
    parts = {"data": data, "headings": headings, "files": files, "compared": compared, "tasks": tasks}
    folder = output.with_name(f"{output.stem}_files")
    page = _template().render(parts, collection=collection, folder=folder.name)

    with writing(output, "--output"):
        folder.mkdir(exist_ok=True)
        for name, suffix in itertools.product(extras.keys() - data.keys(), (".csv", ".tex")):  # an earlier report's
            (folder / name).with_suffix(suffix).unlink(missing_ok=True)
        for name, content in files.items():
            write_atomically(folder / name, content, durable=False)
        write_atomically(output, page.encode(), durable=False)
    return folder


def _headings(name: str, table: Table) -> list[str]:
    """Those of the settings are the agents' labels."""
    return [column if name == "settings" else column.replace("_", " ") for column in table.columns]


def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"cell": shown, "data_url": _data_url}
    return environment.from_string(resources.files(__package__ or "").joinpath("page.html").read_text("utf-8"))


def _data_url(content: bytes, name: str) -> str:
    return f"data:{MEDIA_TYPES[Path(name).suffix]};base64,{base64.b64encode(content).decode()}"
