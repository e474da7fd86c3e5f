"""A graph from a node table and an edge list in CSV, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from gnan_lib.datasets.own import Graph, composed, from_columns, named_masks
from gnan_lib.datasets.sheet_numbers import is_numeric, parse_columns
from gnan_lib.errors import DataError

Row = tuple[int, list[str]]
"""A row's number, as a spreadsheet shows it, and its cells."""

_SEPARATORS = ",;\t|"
_TOP = 30  # The header is among this many filled rows.
_ENDS = (("source", "target"), ("from", "to"), ("src", "dst"), ("source_id", "target_id"))


def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", "_", composed(name).casefold())


def _rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    """The rows that hold anything, without spaces around their cells."""
    number = 0
    lines = io.StringIO(text, newline="")
    try:
        for number, cells in enumerate(
            csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
        ):
            if any(stripped := [cell.strip() for cell in cells]):
                yield number, stripped
    except csv.Error as error:
        raise DataError(f"{path}, row {number + 1}: {error}. Is a quote left open?") from None


@dataclass(frozen=True)
class _Sheet:
    path: Path
    separator: str
    header: Row
    rows: list[Row]

    @classmethod
    def find(cls, path: Path, text: str, is_header: Callable[[list[str]], bool]) -> "_Sheet | None":
        """From the first row that passes for a header, under the separator that cuts it finest."""
        found = [
            (number, -len(cells), order)
            for order, separator in enumerate(_SEPARATORS)
            if separator in text
            for number, cells in islice(_rows(path, text, separator), _TOP)
            if len(cells) > 1 and is_header(cells)
        ]
        if not found:
            return None
        first, _, order = min(found)
        header, *rows = (row for row in _rows(path, text, _SEPARATORS[order]) if row[0] >= first)
        # Tables that were pasted together repeat their header.
        return cls(path, _SEPARATORS[order], header, [row for row in rows if row[1] != header[1]])

    def where(self, index: int) -> str:
        return f"{self.path}, row {self.rows[index][0]}"

    def column(self, position: int) -> list[str]:
        return [cells[position] if position < len(cells) else "" for _, cells in self.rows]

    def position(self, name: str) -> int:
        """Of a column, by its name; case and spacing count only where they must."""
        number, names = self.header
        matches = [i for i, other in enumerate(names) if _plain(other) == _plain(name)]
        if not matches:
            raise DataError(
                f"{self.path}, row {number}: no column is named {name!r}: {names[:30]}."
            )
        return names.index(name) if name in names else matches[0]


def _text(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise DataError(
            f"{path} is not {encoding} text ({error}). Save it as CSV UTF-8, or name its encoding: "
            "--encoding cp1252 for Excel's plain CSV, --encoding utf-16 for its Unicode Text."
        ) from None
    except (OSError, LookupError) as error:
        raise DataError(f"Cannot read {path}: {error}") from None


def _node_sheet(path: Path, encoding: str, label: str) -> _Sheet:
    text = _text(path, encoding)
    sheet = _Sheet.find(path, text, lambda cells: _plain(label) in map(_plain, cells))
    if sheet is None:
        raise DataError(
            f"{path} has no header with a column named {label!r}, between commas, semicolons or "
            f"tabs. The file begins: {text.strip()[:120]!r}"
        )
    number, names = sheet.header
    if not sheet.rows:
        raise DataError(f"{path} has no nodes below its header in row {number}.")
    if len(set(named := [name for name in names if name])) < len(named):
        twice = max(named, key=named.count)
        raise DataError(f"{path}, row {number}: two columns are named {twice!r}. Rename one.")
    width = max(position for position, name in enumerate(names) if name) + 1
    for index, (_, cells) in enumerate(sheet.rows):
        if any(cells[width:]):
            raise DataError(
                f"{sheet.where(index)} has more cells than the header's {width}. Put quotes around "
                f"any cell that holds {sheet.separator!r}."
            )
    return sheet


def _positions(sheet: _Sheet, ids: Sequence[str]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for index, node in enumerate(ids):
        if not node:
            raise DataError(f"{sheet.where(index)}: the id is blank.")
        if (first := positions.setdefault(composed(node), index)) != index:
            raise DataError(
                f"{sheet.where(index)}: the id {node!r} repeats row {sheet.rows[first][0]}."
            )
    return positions


def _named_ends(cells: Sequence[str]) -> list[int]:
    names = [_plain(cell) for cell in cells]
    return next(([*map(names.index, pair)] for pair in _ENDS if set(pair) <= set(names)), [])


def _edges(
    path: Path, encoding: str, positions: dict[str, int], known: str, notes: list[str]
) -> list[tuple[int, int]]:
    text = _text(path, encoding)
    sheet = _Sheet.find(path, text, lambda cells: bool(_named_ends(cells))) or _Sheet.find(
        path, text, lambda cells: sum(map(bool, cells)) > 1
    )
    if sheet is None:
        raise DataError(
            f"{path} needs two columns of ids, between commas, semicolons or tabs. The file "
            f"begins: {text.strip()[:120]!r}"
        )
    number, names = sheet.header
    filled = [position for position, name in enumerate(names) if name]
    ends, rows = _named_ends(names) or filled[:2], sheet.rows
    if not _named_ends(names) and any(composed(names[end]) in positions for end in ends):
        rows = [sheet.header, *rows]
        notes.append(f"{path.name} has no header: row {number} was read as an edge.")
    elif len(filled) > 2 or not _named_ends(names):
        notes.append(f"The edges are from the columns {names[ends[0]]!r} and {names[ends[1]]!r}.")
    edges = []
    for number, cells in rows:
        source, target = pair = [composed(cells[end]) if end < len(cells) else "" for end in ends]
        for node in pair:
            if node not in positions:
                fault = f"{node!r} is not among {known}" if node else "an edge needs two ids"
                raise DataError(f"{path}, row {number}: {fault}.")
        edges.append((positions[source], positions[target]))
    if not edges:
        raise DataError(f"{path} has no edges below its header in row {number}.")
    return edges


def read_graph(
    edges: Path | str,
    nodes: Path | str,
    label: str,
    *,
    id: str | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> Graph:
    """A graph for :func:`gnan_lib.fit`. Every column but the id, label and ``split`` is a feature.

    Args:
        label: The column to predict. A blank cell marks a node without a label.
        id: The column of ids; by default the first.
        ignore: Columns to leave out.
        categorical: Columns to read as categories although they hold numbers.
        decimal: ``"."`` or ``","``; needed only if the numbers could be read either way.

    Raises:
        DataError: With the file and row at fault.
    """
    sheet = _node_sheet(Path(nodes), encoding, label)
    number, names = sheet.header
    label_at = sheet.position(label)
    filled = (at for at, name in enumerate(names) if name or any(sheet.column(at)))
    id_at = sheet.position(id) if id else next(filled)
    if id_at == label_at or (not names[id_at] and "id" in map(_plain, names)):
        fault = "is the label" if id_at == label_at else "has no name, and another is named id"
        raise DataError(
            f"{sheet.path}, row {number}: the column of ids {fault}. Choose the ids with --id."
        )
    ids, labels, notes = sheet.column(id_at), sheet.column(label_at), list[str]()
    positions = _positions(sheet, ids)
    known = f"the ids in {sheet.path} (column {names[id_at]!r})"
    pairs = _edges(Path(edges), encoding, positions, known, notes)
    last = len(ids) - 1
    if re.fullmatch(r"(grand )?totals?:?|sum", ids[last], re.I) and last not in np.array(pairs):
        raise DataError(f"{sheet.where(last)} looks like a row of totals, not a node. Delete it.")

    for word in sorted({"-1", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "?"} & set(labels)):
        notes.append(f"The label {word!r} counts as a class. Only a blank label means unknown.")

    taken = {id_at, label_at, *map(sheet.position, ignore)}
    cells = {name: sheet.column(at) for at, name in enumerate(names) if name and at not in taken}
    masks = {}
    if split := next((name for name in cells if _plain(name) == "split"), None):
        masks = named_masks(cells.pop(split), sheet.where)
    forced = {names[sheet.position(name)] for name in categorical}
    numeric = {name: c for name, c in cells.items() if name not in forced and is_numeric(c)}
    numbers = parse_columns(numeric, sheet.where, decimal, sheet.separator)
    return from_columns(ids, pairs, labels, {**cells, **numbers}, masks, sheet.where, notes)
