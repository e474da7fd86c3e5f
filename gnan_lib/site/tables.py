"""HTML tables, with our results beside a paper's."""

import re
from collections.abc import Callable, Mapping
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import HTML

from gnan_lib.site import changes, table_csv, theme
from gnan_lib.site.markup import table_figure
from gnan_lib.site.table_latex import latex
from gnan_lib.study.catalog import reported, side_by_side
from gnan_lib.study.results import Results
from gnan_lib.study.spec import Table
from gnan_lib.study.store import Store

_BEFORE = {"mean": "published", "std": "published_std", "n": "published_n"}


def _file_name(caption: str) -> str:
    """The caption's first few words. The book puts the chapter's name before them."""
    opening = re.split(r"(?<=\D{4})[.,:;](?: |$)", caption.lower())[0].replace("'", "")
    return "-".join(re.findall(r"[a-z\d]+", opening)[:10]) or "table"


def _as_strings(frame: pd.DataFrame, convert: Callable[[str], str]) -> pd.DataFrame:
    def text(value: Any) -> str:
        if isinstance(value, tuple):  # A label with several levels.
            return ", ".join(map(text, value))
        return "–" if pd.isna(value) else convert(str(value))

    cells = [list(map(text, row)) for row in frame.astype(object).values]
    return pd.DataFrame(cells, list(map(text, frame.index)), list(map(text, frame.columns)))


def plain(
    frame: pd.DataFrame, caption: str, numbers: pd.DataFrame | None = None, **options: Any
) -> HTML:
    """:func:`marked_up` for cells and labels of text, which stays text. Format numbers first."""
    return marked_up(_as_strings(frame, escape), caption, numbers, **options)


def marked_up(
    frame: pd.DataFrame,
    caption: str,
    numbers: pd.DataFrame | None = None,
    *,
    name: str = "",
    cards: bool = False,
) -> HTML:
    """A table whose cells and labels are HTML. The caller escapes any text in them.

    Args:
        numbers: What the CSV link gives. By default it is read from the cells, a number a row.
        name: The downloads' file name. By default it is the start of the caption.
        cards: On a phone, show each row as a card, with every column in view. A table that holds
            an element of class ``verdict`` does so unasked.
    """
    cells, file = _as_strings(frame, str), changes.file_name(_file_name(name or caption))
    table = cells.to_html(escape=False, border=0, classes="cards" if cards else None)
    numbers = table_csv.tidy(cells, caption) if numbers is None else numbers
    if note := changes.note():
        caption, numbers = f"{caption} {note}", numbers.assign(changed=note)
    return HTML(table_figure(table, caption, file, table_csv.csv(numbers), latex(cells, caption)))


def score(mean: float, std: float | None, runs: int | None = None, bold: bool = False) -> str:
    """A cell in percent: the mean, its standard deviation, and the run count as a subscript."""
    text = f"{mean:.1f}" + ("" if std is None else f"&nbsp;±&nbsp;{std:.1f}")
    text = f"<b>{text}</b>" if bold else text
    return text if runs is None else f'{text}<sub class="runs">&nbsp;{runs}</sub>'


def spread(values: np.ndarray, bold: bool = False) -> str:
    """:func:`score`, from each run's value."""
    return score(values.mean(), values.std(ddof=1) if len(values) > 1 else None, len(values), bold)


def shaded(points: float) -> str:
    """A difference on blue if positive and on orange if negative, deepest from ten points on."""
    gap = round(points, 1) + 0.0
    shade = f"{theme.BLUE if gap > 0 else theme.VERMILION}{round(14 * min(abs(gap), 10)):02X}"
    return f'<span class="gap" style="background:{shade}">{gap:+.1f}</span>'


def _as_published(table: Table) -> dict[tuple[str, str, str], dict[str, Any]]:
    """The published table's rows, to set beside those of a changed page."""
    cells = table.experiment("published")
    found = {
        (cell.dataset, cell.method): list(filter(None, map(Store.as_published, cell.runs)))
        for cell in cells
    }
    return side_by_side(table, Results(cells, found))


def _beside(row: Mapping[str, Any], before: Mapping[str, Any], bold: bool) -> str:
    """Our score, then any other that was published, and the paper's."""
    lines = [score(row["mean"], row["std"], row["n"], bold) if row["n"] else "not&nbsp;run"]
    if before.get("n") and before != row:
        earlier = score(before["mean"], before["std"], before["n"])
        lines.append(f'<small class="paper">published: {earlier}</small>')
    if row["paper"] is not None:
        lines.append(f'<small class="paper"><i>{score(row["paper"], row["paper_std"])}</i></small>')
    return "<br>".join(lines)


def beside_paper(table: Table, results: Results, caption: str, *, fill_with: str = "") -> HTML:
    """Methods by data sets: our mean, deviation and run count, with the paper's number beneath.

    A data set with several metrics gets a column for each. Our best in a column is bold.

    Args:
        fill_with: The command that would train the cells that have no runs.
    """
    rows, published = side_by_side(table, results), _as_published(table) if changes.note() else {}
    methods = list(dict.fromkeys(cell.method for cell in results.cells))
    measured = {(dataset, metric) for dataset, _, metric in [*rows, *reported(table.name)]}
    columns, numbers = {}, []
    for dataset in dict.fromkeys(cell.dataset for cell in results.cells):
        for metric in (name for name in table.metrics if (dataset, name) in measured):
            cells = {m: "not&nbsp;run" if (dataset, m) in results.by_cell else "–" for m in methods}
            own = {m: rows[dataset, m, metric] for m in methods if (dataset, m, metric) in rows}
            best = max((row["mean"] for row in own.values() if row["n"]), default=None)
            for method, row in own.items():
                before = published.get((dataset, method, metric), {})
                cells[method] = _beside(row, before, row["mean"] == best and len(methods) > 1)
                numbers.append(row | {_BEFORE[k]: before.get(k) for k in _BEFORE if published})
            heading = escape(theme.title(dataset))
            if len(table.metrics) > 1:
                heading += f"<br><small>{escape(theme.title(metric))}</small>"
            columns[heading] = list(cells.values())
    caption += (
        f" Upright: {'this run' if published else 'ours'}, in percent, with the standard deviation"
        " and, as a subscript, the number of runs. Italics beneath: the paper's."
    )
    if not all(results.by_cell.values()):
        caption += " Cells marked “not run” lie outside this profile"
        caption += f"; to fill them, run: {fill_with}" if fill_with else "."
    frame = pd.DataFrame(columns, index=[escape(theme.title(method)) for method in methods])
    return marked_up(frame, caption, pd.DataFrame(numbers), name=table.name)
