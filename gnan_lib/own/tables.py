"""Rows of text as CSV, LaTeX and HTML. The book's tables need pandas, which ``gnan fit`` lacks."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from gnan_lib.site.markup import as_text, table_figure

_LATEX = str.maketrans(
    {sign: rf"\{sign}" for sign in "&%$#_{}"}
    | {sign: f"${sign}$" for sign in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}", "±": r"$\pm$", "–": "--", "\n": " "}
    | {sign: f"{{{sign}}}" for sign in "[*"}  # Opening a row, these would belong to the \\ before.
)


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    """Text goes in quotes, and numbers do not."""
    csv.writer(file := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerows(
        [as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return file.getvalue()


def _apart(rows: Sequence[Sequence[str]]) -> Iterable[Iterable[object]]:
    """With each column of ``mean ± std`` as two columns of numbers."""
    columns: list[Sequence[object]] = []
    for name, *cells in zip(*rows, strict=True):
        if all(re.fullmatch(r"\d+\.\d+ ± \d+\.\d+", cell) for cell in cells):
            means, stds = zip(*(map(float, cell.split(" ± ")) for cell in cells), strict=True)
            columns += [[name, *means], [f"{name} std", *stds]]
        else:
            columns.append([name, *cells])
    return zip(*columns, strict=True)


def as_latex(rows: Sequence[Sequence[str]]) -> str:
    """A ``tabular`` that needs no package. The first row is the header."""
    head, *body = (" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in rows)
    begin = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    return "\n".join([begin, head, r"\hline", *body, r"\end{tabular}", ""])


def as_html(name: str, records: Sequence[Mapping[str, str]], caption: str) -> str:
    """A captioned table, with links that download it as ``name.csv`` and ``name.tex``."""
    rows = [[*records[0]], *([*record.values()] for record in records)]
    head, *body = (
        f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>"
        for tag, row in zip(["th"] + ["td"] * len(records), rows, strict=True)
    )
    table = f'<table class="dataframe"><thead>{head}</thead><tbody>{"".join(body)}</tbody></table>'
    return table_figure(table, caption, name, as_csv(_apart(rows)), as_latex(rows))
