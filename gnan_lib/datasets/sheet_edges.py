"""An edge list: its separator, its header if it has one, and its columns of ends and weights."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gnan_lib.datasets.cells import canonical, composed, mostly, some
from gnan_lib.datasets.links import fault_in, usable
from gnan_lib.datasets.sheet_numbers import is_numeric, parse_columns
from gnan_lib.datasets.sheet_rows import (
    SEPARATORS,
    Row,
    Sheet,
    note_rows,
    plain,
    read_text,
    top_rows,
)
from gnan_lib.errors import DataError

_ENDS = [("source", "target"), ("from", "to"), ("src", "dst"), ("startid", "endid")]
_ENDS += [(f"{a}{tail}", f"{b}{tail}") for tail in ("id", "node", "nodeid") for a, b in _ENDS[:3]]
_ENDS += [("node1", "node2"), ("id1", "id2"), ("u", "v")]
_MEASURES = {"weight", "count", "value", "score", "rating", "amount", "distance", "type", "time"}
_CHOOSE = "Name the ends with --source and --target, which also take column numbers from 1."


def _usual_ends(cells: Sequence[str]) -> list[int]:
    """The columns of a usual pair of names, such as Neo4j's ``:START_ID(User)`` and ``:END_ID``."""
    names = [re.sub(r"^.*:(?=(start|end)_id)|[:(].*|[\W_]", "", plain(cell)) for cell in cells]
    return next(([*map(names.index, pair)] for pair in _ENDS if set(pair) <= set(names)), [])


def _chosen_ends(cells: Sequence[str], chosen: Sequence[str]) -> list[int]:
    """The columns that the user named or numbered, if this row has them."""
    names = [plain(cell) for cell in cells]
    ends = [
        int(end) - 1 if end.isdecimal() else names.index(end) if end in names else -1
        for end in map(plain, chosen)
    ]
    return [] if -1 in ends else ends


def _without_comments(text: str, separator: str, comment: re.Pattern) -> tuple[str, list[int]]:
    """Comments become empty rows, but a header such as ``# source, target`` stays."""
    lines, comments = text.split("\n"), []
    for index, line in enumerate(lines):
        if comment.match(line) and (separator == " " or not _usual_ends(line.split(separator))):
            lines[index] = ""
            comments.append(index + 1)
    return "\n".join(lines), comments


def _header(
    top: Sequence[Row], chosen: Sequence[str], is_id: Callable[[str], bool]
) -> tuple[Row, list[int]]:
    """The header, without cells if there is none, and the ends, if names or numbers give them."""
    ends = _chosen_ends([], chosen)  # Numbers need no header.
    for row in () if ends else top:
        if chosen and (named := _chosen_ends(row.cells, chosen)):
            return row, named
        if sum(map(is_id, row.cells)) > 1:
            break
        if not chosen and (named := _usual_ends(row.cells)):
            return row, named
    first = next(row for row in top if sum(map(bool, row.cells)) > 1 or any(map(is_id, row.cells)))
    pair = [cell for at, cell in enumerate(first.cells) if (at in ends if ends else cell)][:2]
    # Two numbers are an edge between unknown nodes, unless pandas numbered the columns.
    is_edge = any(map(is_id, pair)) or (all(map(str.isdecimal, pair)) and pair != ["0", "1"])
    return Row(first.number, []) if is_edge else first, ends


def _first_two(sheet: Sheet, is_id: Callable[[str], bool]) -> list[int]:
    """The first two columns, unless a later one could as well be an end."""
    number, names = sheet.header
    rows = [sheet.header] if names else sheet.rows
    filled = sorted({at for _, cells in rows for at, cell in enumerate(cells) if cell})
    ends = filled[:2]
    fewest = min(len(set(sheet.column(end))) for end in ends)
    for at in filled[2:]:
        cells = sheet.column(at)
        if names:
            is_measure = not _MEASURES.isdisjoint(re.findall("[a-z]+", plain(names[at])))
        else:  # By custom the third number is a weight; an adjacency list has rows of any length.
            is_measure = all(cells) and len(set(cells)) <= 2 * fewest
        if not is_measure and mostly(is_id, cells):
            raise DataError(
                f"{sheet.path}, row {number}: column {repr(names[at]) if names else at + 1} holds "
                f"ids too, so the first two may not be the edge's ends. {_CHOOSE}"
            )
    return ends


class EdgeList(NamedTuple):
    """Pairs of positions as the file lists them, and how to read their weights again."""

    pairs: list[tuple[int, int]]
    weights: np.ndarray | None
    notes: list[str]
    reading: dict[str, Any]


def _weights(sheet: Sheet, separator: str, ends: list[int], how: Mapping[str, Any]) -> EdgeList:
    """From the column that was named, or is called weight, or is the third of three unnamed."""
    (number, names), named = sheet.header, how.get("weight")
    filled = {at for _, cells in sheet.rows for at, cell in enumerate(cells) if cell}
    others, found = sorted(filled - {*ends}), list[int]()

    def title(at: int) -> str:
        return repr(names[at]) if at < len(names) and names[at] else str(at + 1)

    if named is not None:
        if not (found := _chosen_ends(names, [str(named)])) or found[0] in ends:
            raise DataError(
                f"{sheet.path}, row {number}: there is no column {named!r} beside the ends. Name "
                "the weights with --weight, which also takes a column number from 1."
            )
    elif names:
        found = [at for at in others if plain(names[at]).strip("#_") in ("weight", "weights")]
    elif others == [2] and is_numeric(sheet.column(2)):
        found = others
    weights, notes, reading = None, list[str](), {}
    for at in found[:1]:
        cells = [cell if is_numeric([cell]) else "" for cell in sheet.column(at)]
        usual = how.get("weight_decimal", {}).get(separator, "." if separator == " " else None)
        read, mark = parse_columns(
            {"weight": cells}, sheet.where, how.get("mark"), separator, usual
        )
        if named is not None and (fault := fault_in(read["weight"], sheet.where)):
            raise DataError(fault)
        weights, notes = usable(read["weight"], sheet.where)
        if weights is not None:
            notes.append(f"{sheet.path.name}: column {title(at)} was read as the weights.")
            column = names[at] if at < len(names) and not names[at].isdecimal() else ""
            reading = {"weight": column or at + 1, "weight_decimal": {separator: mark}}
    if unused := [title(at) for at in others if at not in found[:1]]:
        notes.append(
            f"{sheet.path.name}, column{'s' * (len(unused) > 1)} {some(unused)}: not used. "
            "--weight names a column of weights."
        )
    return EdgeList([], weights, notes, reading)


def read_edges(
    path: Path, positions: Mapping[str, int], known: str, how: Mapping[str, Any]
) -> EdgeList:
    """An edge list's pairs and weights, with notes on how it was read.

    Args:
        positions: Of the nodes, by their ids.
        known: Says in an error where those ids come from.
        how: The ``encoding``, and any ``source``, ``target``, ``weight`` and decimal ``mark``.
    """
    chosen = [str(how[end]) for end in ("source", "target") if how.get(end) is not None]
    if len(chosen) == 1:
        raise ValueError("Give both --source and --target, or neither.")

    @cache
    def position(cell: str) -> int:
        return positions.get(composed(cell), respelt.get(canonical(cell), -1))

    def is_id(cell: str) -> bool:
        return position(cell) >= 0

    def fit_of(separator: str) -> tuple[int, int]:
        top = top_rows(path, _without_comments(whole, separator, comment)[0], separator)
        edges = sum(sum(map(is_id, cells)) > 1 for _, cells in top)
        return edges, sum(sum(map(bool, cells)) > 1 for _, cells in top)

    whole = read_text(path, how["encoding"])
    respelt = {canonical(node): index for node, index in positions.items()}
    # Where ids are hashtags, only "# " starts a comment. A spreadsheet's #N/A is a broken edge.
    marks = (mark + " " * any(node.startswith(mark) for node in positions) for mark in "#%")
    comment = re.compile(rf"\s*(?!#N/A|#[A-Z/0]+[!?])({'|'.join(marks)})")
    separator = max((s for s in f"{SEPARATORS} " if s in whole), key=fit_of, default=",")
    if not any(fit_of(separator)):
        raise DataError(
            f"{path} needs two columns of ids, between commas, semicolons, tabs or spaces. The "
            f"file begins: {whole.strip()[:120]!r}"
        )
    text, comments = _without_comments(whole, separator, comment)
    header, ends = _header(top_rows(path, text, separator), chosen, is_id)
    number, names = header
    if chosen and not ends:
        raise DataError(f"{path} has no header with {chosen[0]!r} and {chosen[1]!r}. {_CHOOSE}")
    sheet = Sheet.read(path, text, separator, header)
    if not sheet.rows:
        return EdgeList(
            [], None, [f"{path.name} has no edges below its header in row {number}."], {}
        )
    guessed, ends = not ends, ends or _first_two(sheet, is_id)
    if ends[0] == ends[1]:
        raise DataError("--source and --target name the same column.")

    notes = [*sheet.notes, *note_rows(path, "skipped as a comment", comments)]
    titles = [repr(names[end]) if end < len(names) else str(end + 1) for end in ends]
    if guessed or not names or sum(map(bool, names)) > 2:
        role = "its header" if names else "an edge, not a header"
        notes.append(
            f"{path.name}: row {number} was read as {role}, and columns {' and '.join(titles)} "
            "as the ends."
        )
    pairs, seen, loops, repeats = [], set(), list[int](), list[int]()
    for index, cells in enumerate(zip(*map(sheet.column, ends), strict=True)):
        if min(pair := (position(cells[0]), position(cells[1]))) < 0:
            node = min(cells, key=position)
            fault = f"{node!r} is not among {known}" if node else "an edge needs two ids"
            advice = f" The ends were taken from columns {' and '.join(titles)}. {_CHOOSE}"
            raise DataError(f"{sheet.where(index)}: {fault}.{advice * (guessed and not index)}")
        if pair[0] == pair[1] or pair in seen:
            (loops if pair[0] == pair[1] else repeats).append(sheet.rows[index].number)
        pairs.append(pair)
        seen.add(pair)
    found = _weights(sheet, separator, ends, how)
    effect = "nothing" if found.weights is None else "its weight"
    notes += note_rows(path, "a self-loop, which adds nothing", loops)
    notes += note_rows(path, f"an earlier edge again, which adds {effect}", repeats)
    return found._replace(pairs=pairs, notes=notes + found.notes)
