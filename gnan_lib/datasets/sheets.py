"""A graph from a node table and an edge list in CSV, as people and spreadsheets save them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gnan_lib.datasets.cells import canonical, composed, some
from gnan_lib.datasets.own import Graph, labelled_graph, named_masks, with_columns
from gnan_lib.datasets.sheet_edges import read_edges
from gnan_lib.datasets.sheet_numbers import is_numeric, parse_columns
from gnan_lib.datasets.sheet_rows import SEPARATORS, Sheet, note_rows, plain, read_text, top_rows
from gnan_lib.errors import DataError


def _node_sheet(
    path: Path, encoding: str, needed: Sequence[str], likely: Sequence[str] = ()
) -> tuple[Sheet, str]:
    """From the first row that has most of these names, and the separator that cuts it finest."""
    text, names = read_text(path, encoding), {*map(plain, [*needed, *likely])}
    headers = [
        (len(names & {*map(plain, row.cells)}), -row.number, len(row.cells), row, separator)
        for separator in SEPARATORS
        if separator in text or separator == ","
        for row in top_rows(path, text, separator)
        if len(row.cells) > bool(needed)  # The ids take a column too.
    ]
    best = max(headers, key=lambda found: found[:3], default=None)
    if not best or (needed and not best[0]):
        raise DataError(
            f"{path} has no header with a column named {some([*map(repr, needed or ['id'])])}, "
            "between commas, semicolons or tabs. If it has no header at all, add a first row that "
            f"names the columns. The file begins: {text.strip()[:120]!r}"
        )
    *_, header, separator = best
    sheet = Sheet.read(path, text, separator, header)
    if missing := [repr(name) for name in needed if name not in sheet]:
        raise DataError(
            f"{path}, row {header.number}: columns that the model needs are missing: "
            f"{some(missing, 30)}. Add them, with blank cells where a value is unknown."
        )
    if not sheet.rows:
        raise DataError(f"{path} has no nodes below its header in row {header.number}.")
    if len(set(named := [name for name in header.cells if name])) < len(named):
        twice = max(named, key=named.count)
        raise DataError(
            f"{path}, row {header.number}: two columns are named {twice!r}. Rename one."
        )
    return sheet, separator


def _positions(sheet: Sheet, ids: Sequence[str]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for index, node in enumerate(ids):
        if not node:
            raise DataError(f"{sheet.where(index)}: the id is blank.")
        if (first := positions.setdefault(composed(node), index)) != index:
            raise DataError(
                f"{sheet.where(index)}: the id {node!r} repeats row {sheet.rows[first].number}."
            )
    return positions


def _doubtful_rows(sheet: Sheet, ids: Sequence[str], id_at: int, linked: set[int]) -> list[str]:
    """Notes on rows that may be cut short or be no nodes. A row of totals is refused."""
    width = max(at for at, name in enumerate(sheet.header.cells) if name) + 1
    short, bare = [], []
    for index, (number, cells) in enumerate(sheet.rows):
        if index not in linked and re.fullmatch(r"(grand |sub)?totals?:?|sum", ids[index], re.I):
            raise DataError(
                f"{sheet.where(index)} looks like a row of totals, not a node. Delete it."
            )
        if index not in linked and not any(cells[:id_at] + cells[id_at + 1 :]):
            bare.append(number)
        elif len(cells) < width:
            short.append(number)
    return [
        *note_rows(sheet.path, "read as a node, though it has only an id and no edge", bare),
        *note_rows(sheet.path, "shorter than the header, so the last cells count as blank", short),
    ]


def _bare_graph(
    sheet: Sheet, edges: Path, how: Mapping[str, Any], needs_edges: bool
) -> tuple[Graph, int]:
    """The nodes, edges and any labels, without features; and the position of the ids' column."""
    number, names = sheet.header
    label_at = sheet.position(how["label"]) if how.get("label") in sheet else None
    filled = (at for at, name in enumerate(names) if name or any(sheet.column(at)))
    id_at = sheet.position(how["id"]) if how.get("id") else next(filled)
    if id_at == label_at or (not names[id_at] and "id" in sheet):
        fault = "is the label" if id_at == label_at else "has no name, and another is named id"
        raise DataError(
            f"{sheet.path}, row {number}: the column of ids {fault}. Choose the ids with --id."
        )
    ids = sheet.column(id_at)
    known = f"the ids in {sheet.path} (column {names[id_at]!r})"
    pairs, weights, edge_notes, reading = read_edges(edges, _positions(sheet, ids), known, how)
    if needs_edges and not pairs:
        raise DataError(edge_notes[0])
    linked = {node for pair in pairs for node in pair}
    notes = [*sheet.notes, *_doubtful_rows(sheet, ids, id_at, linked), *edge_notes]
    blanks = set(map(canonical, how.get("unknown", ())))
    cells = [""] * len(ids) if label_at is None else sheet.column(label_at)
    labels = ["" if canonical(cell) in blanks else cell for cell in cells]
    graph = labelled_graph(ids, pairs, weights, labels, sheet.where, notes)
    return replace(graph, files=(edges.absolute(), sheet.path.absolute()), reading=reading), id_at


def read_graph(
    edges: Path | str,
    nodes: Path | str,
    label: str,
    *,
    id: str | None = None,
    source: str | int | None = None,
    target: str | int | None = None,
    weight: str | int | None = None,
    unknown: Sequence[str] = (),
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    decimal: str | None = None,
    day_first: bool | None = None,
    encoding: str = "utf-8",
) -> Graph:
    """A graph for :func:`gnan_lib.fit`. Every column but the id, label and ``split`` is a feature.

    Args:
        label: The column to predict. A blank cell marks a node without a label.
        id: The column of ids; by default the first.
        source: With ``target``, the edge list's columns of ids, by name or by number from 1.
        weight: Its column of weights; by default ``weight``, or the third of three unnamed ones.
        unknown: Labels that mean the same as a blank.
        ignore: Columns to leave out.
        categorical: Columns to read as categories although they hold numbers.
        decimal: ``"."`` or ``","``; needed only if the numbers could be read either way.
        day_first: Whether 01/02/2024 is in February; needed only if no date in its column shows.

    Raises:
        DataError: With the file and row at fault.
    """
    how = {"label": label, "id": id, "source": source, "target": target, "encoding": encoding}
    blanks = [unknown] if isinstance(unknown, str) else [*unknown]
    sheet, separator = _node_sheet(Path(nodes), encoding, [label])
    more = {"unknown": blanks, "weight": weight, "mark": decimal}
    graph, id_at = _bare_graph(sheet, Path(edges), how | more, needs_edges=True)
    names, taken = sheet.header.cells, {id_at, *map(sheet.position, [label, *ignore])}
    cells, notes, masks = {}, [*graph.notes], {}
    for at, name in enumerate(names):
        if at not in taken and name:
            cells[name] = sheet.column(at)
        elif at not in taken and any(sheet.column(at)):
            notes.append(f"Column {at + 1} has no name, and was left out.")
    if split := next((name for name in cells if plain(name) == "split"), None):
        masks = named_masks(cells.pop(split), sheet.where)
    forced = {names[sheet.position(name)] for name in categorical}
    numeric = {name: c for name, c in cells.items() if name not in forced and is_numeric(c)}
    numbers, mark = parse_columns(numeric, sheet.where, decimal, separator)
    reading = how | {"id": names[id_at], "unknown": blanks, "decimal": {separator: mark}}
    graph = replace(graph, masks=masks, notes=notes, reading={**reading, **graph.reading})
    return replace(with_columns(graph, cells | numbers, forced, day_first), text=cells)


def read_like(
    edges: Path,
    nodes: Path,
    reading: Mapping[str, Any],
    numeric: Sequence[str],
    text: Sequence[str],
    changes: Mapping[str, Any],
) -> Graph:
    """New files for a saved model. Only its columns are read, and no label is needed.

    Args:
        reading: The training graph's; empty if that came from no files.
        numeric: The columns to read as numbers, whatever their cells suggest.
        text: The columns to leave as text, which the model reads as categories or dates.
        changes: Options of :func:`read_graph` in which these files differ from the earlier ones.
    """
    how, needed = {"encoding": "utf-8", **reading, **changes}, [*numeric, *text]
    likely = [how[name] for name in ("id", "label") if how.get(name)]
    sheet, separator = _node_sheet(nodes, how["encoding"], needed, likely)
    if "id" not in changes and how.get("id") not in sheet:
        how["id"] = None  # The first column stands in, and the edges show whether it fits.
    graph, id_at = _bare_graph(
        sheet, edges, how | {"mark": changes.get("decimal")}, needs_edges=False
    )
    if id_at in map(sheet.position, needed):
        raise DataError(
            f"{nodes}, row {sheet.header.number}: {sheet.header.cells[id_at]!r} is a feature, so "
            "it cannot hold the ids. Choose the ids with --id."
        )
    cells = {name: sheet.column(sheet.position(name)) for name in needed}
    # Another separator is the sign of another locale, where the earlier mark says nothing.
    usual = reading.get("decimal", {}).get(separator)
    columns = {name: cells[name] for name in numeric}
    numbers, _ = parse_columns(columns, sheet.where, changes.get("decimal"), separator, usual)
    dates = dict.fromkeys(text, changes.get("day_first"))
    return replace(with_columns(graph, numbers), text=cells, dates=dates)
