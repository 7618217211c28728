"""The file that `ngu draw` writes."""

from pathlib import Path

from matplotlib.figure import Figure

from ...tracking.files import check_suffix, writing

FORMATS = (".png", ".svg", ".pdf")


def check_format(output: Path) -> None:
    check_suffix(output, "--output", FORMATS)


def save(figure: Figure, output: Path) -> None:
    with writing(output, "--output"):
        figure.savefig(output, dpi=100)
