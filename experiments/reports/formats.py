"""A table, and how it is written for a page, a spreadsheet and a paper."""

import csv
import io
import re
from dataclasses import dataclass
from typing import Any

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
NOTHING = "\N{EN DASH}"
LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "#$%&_{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*-`'"}  # these would join their neighbours, or a row's end
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\texttt{\char34}", NOTHING: "--"}
)


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[list[Any]]

    def as_csv(self) -> str:
        """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
        text = io.StringIO()
        csv.writer(text).writerows(
            [f"'{cell}" if isinstance(cell, str) and _is_formula(cell) else cell for cell in row]
            for row in [self.columns, *self.rows]
        )
        return text.getvalue()

    def filled(self) -> "Table":
        """Without the columns that are empty in every row."""
        kept = [i for i in range(len(self.columns)) if any(row[i] not in (None, "") for row in self.rows)]
        return Table([self.columns[i] for i in kept], [[row[i] for i in kept] for row in self.rows])

    def as_latex(self, headings: list[str]) -> str:
        """A `tabular` that needs no package."""
        kinds = "".join("l" if isinstance(cell, str) else "r" for cell in self.rows[0])
        rows = [[_latex(name) for name in headings]]
        rows += [[_latex(cell, column) for cell, column in zip(row, self.columns, strict=True)] for row in self.rows]
        head, *body = (" & ".join(row) + r" \\" for row in rows)
        return "\n".join(
            [rf"\begin{{tabular}}{{{kinds}}}", r"\hline", head, r"\hline", *body, r"\hline", "\\end{tabular}\n"]
        )


def shown(value: Any, column: str) -> str:
    """A cell as people read it."""
    if value is None:
        return NOTHING
    if isinstance(value, str):
        return value
    if column == "human_normalised":
        return f"{value:.1%}"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if column == "frames" else str(value)


def _is_formula(text: str) -> bool:
    return text.lstrip(" ").startswith(FORMULA_STARTS)


def _latex(value: Any, column: str = "") -> str:
    text = re.sub(r"[\x00-\x1f\x7f]", " ", shown(value, column))
    return text.translate(LATEX) if isinstance(value, str | None) else text.replace("%", r"\%").replace("-", "$-$")
