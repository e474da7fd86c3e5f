"""Choose among nodes that tie at a pooling's cut, by what their numbering cannot touch.

The nodes stand in a row of *cells*, each holding nodes that nothing has told apart yet. Cells are
split in place until the cut falls between two. This is colour refinement with individualisation,
as in canonical labelling, with one step of lookahead in place of the search.
"""

from typing import Any, NamedTuple

import numpy as np

from gnan_lib.kernels.graph_arrays import Array
from gnan_lib.kernels.jit import kernel

ROUNDING = 16
"""Scores tie within this many units of roundoff, taken on the size of the terms that they sum."""
SLACK = np.float32(ROUNDING * np.finfo(np.float32).eps)
MARGIN = 64
"""Values tell tied nodes apart only if they differ by this many times the rounding."""
LOOKAHEAD = 2**20
"""Nodes and edges that one graph's trials may visit, so that a huge tie stays near-linear."""

# Reference counting (``_nrt``) costs more than these loops do, and a callee inherits the setting.
borrowing: Any = kernel(_nrt=False)
_allocating: Any = kernel(_nrt=True)
_spliced: Any = kernel(_nrt=False, forceinline=True)


class _Cells(NamedTuple):
    """A cell is named by its end: the place after its last node."""

    node: Array  # at each place
    place: Array  # of each node
    cell: Array  # of each node
    start: Array  # of each cell
    reached: Array  # how many of a cell's nodes this round has reached; they stand at its front
    open: Array  # the cells with any reached
    fresh: Array  # the nodes whose neighbours the next round reaches
    key: Array  # of each node, to split by
    tolerance: Array  # of each node's key, where that is a score or a feature


class _Links(NamedTuple):
    """Each node's edges in both directions; the kind holds the direction and the edge's class."""

    pointer: Array
    other: Array
    kind: Array


@_spliced
def _hash(a: int, b: int) -> int:
    """From 1 to 2²⁸, so that sums are exact in float64, whatever their order."""
    mixed = np.uint64(a) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(b)
    for _ in range(2):
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.int64(mixed >> np.uint64(36)) + 1  # type: ignore[return-value]


@_allocating
def _one_cell(n: int) -> _Cells:
    rows, reals = np.zeros((7, n + 1), np.int64), np.zeros((2, n))
    for v in range(n):
        rows[0, v], rows[1, v], rows[2, v] = v, v, n
    return _Cells(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], reals[0], reals[1])


@_allocating
def _link(n: int, edges: Array) -> _Links:
    pointer = np.zeros(n + 2, np.int64)
    for e in range(len(edges)):
        for side in range(2):
            pointer[edges[e, side] + 2] += 1
    for v in range(n):
        pointer[v + 2] += pointer[v + 1]
    other, kind = np.zeros(2 * len(edges), np.int64), np.zeros(2 * len(edges), np.int64)
    for e in range(len(edges)):
        for side in range(2):
            at = pointer[edges[e, side] + 1]
            other[at], kind[at] = edges[e, 1 - side], 2 * edges[e, 2] + side
            pointer[edges[e, side] + 1] += 1
    return _Links(pointer, other, kind)


@_spliced
def _split(cells: _Cells, start: int, stop: int, tolerance: float) -> None:
    """Part a cell's nodes before ``stop`` by falling key. The rest are not visited."""
    node, key = cells.node, cells.key
    end, gap = cells.cell[node[start]], stop - start
    while gap > 1:  # Shell sort: in place, and quick on the two or three nodes of most calls.
        gap = max(1, gap * 5 // 11)
        for p in range(start + gap, stop):
            v, q = node[p], p
            while q >= start + gap and key[node[q - gap]] < key[v]:
                node[q] = node[q - gap]
                q -= gap
            node[q] = v
    if stop < end:
        cells.start[end] = stop
    while start < stop:
        end = start + 1
        while end < stop and key[node[end]] >= key[node[start]] - tolerance:
            end += 1
        for p in range(start, end):
            cells.place[node[p]], cells.cell[node[p]] = p, end
        cells.start[end], start = start, end


@borrowing
def _split_by_column(cells: _Cells, start: int, stop: int, column: Array, rows: Array) -> None:
    """Split the cells between two places by a value: ``column[rows[v]]`` for node v."""
    while start < stop:
        end = cells.cell[cells.node[start]]
        low, high, tolerance = np.inf, -np.inf, 0.0
        for p in range(start, end):
            v = cells.node[p]
            cells.key[v] = column[rows[v]]
            low, high = min(low, cells.key[v]), max(high, cells.key[v])
            tolerance = max(tolerance, cells.tolerance[v])
        if high - low > tolerance:
            _split(cells, start, end, tolerance)
        start = end


@borrowing
def _tolerance(x: Array, row: int) -> float:
    largest = 0.0
    for c in range(x.shape[1]):
        largest = max(largest, abs(x[row, c]))
    return MARGIN * ROUNDING * np.finfo(x.dtype).eps * largest


@borrowing
def _split_by_features(cells: _Cells, start: int, stop: int, x: Array, rows: Array) -> None:
    """Split the cells between two places by each column of ``x`` in turn."""
    while start < stop:
        end, first = cells.cell[cells.node[start]], rows[cells.node[start]]
        # Most cells hold equal rows, which a loop that vectorises can tell.
        reach, apart = _tolerance(x, first) / 2 if end - start > 1 else 0.0, 0
        for p in range(start + 1, end):
            row = rows[cells.node[p]]
            for c in range(x.shape[1]):
                apart += abs(x[row, c] - x[first, c]) > reach
        if apart:
            for p in range(start, end):
                cells.tolerance[cells.node[p]] = _tolerance(x, rows[cells.node[p]])
            for c in range(x.shape[1]):
                _split_by_column(cells, start, end, x[:, c], rows)
        start = end


@_spliced
def _move(cells: _Cells, v: int, place: int) -> None:
    displaced = cells.node[place]
    cells.node[cells.place[v]], cells.place[displaced] = displaced, cells.place[v]
    cells.node[place], cells.place[v] = v, place


@_spliced
def _freshen(cells: _Cells, start: int, end: int, count: int) -> int:
    """Add the nodes of a cell that was split to the ``count`` fresh ones; return the new count.

    The largest part is left out: its edges follow from those of the whole and of the other parts.
    No node is then fresh more than log n times.
    """
    largest, size, p = 0, 0, start
    while p < end:
        cell = cells.cell[cells.node[p]]
        if cell - p > size:
            largest, size = cell, cell - p
        p = cell
    for first, last in ((start, largest - size), (largest, end)):
        for p in range(first, last):
            cells.fresh[count], count = cells.node[p], count + 1
    return count


@borrowing
def _refine(cells: _Cells, links: _Links, fresh: Any) -> bool:
    """Split until the nodes of a cell have the same edges to every cell. Did any split?"""
    changed = False
    while fresh:
        opened = 0
        for f in range(fresh):
            v = cells.fresh[f]
            for e in range(links.pointer[v], links.pointer[v + 1]):
                w = links.other[e]
                cell = cells.cell[w]
                if cell - cells.start[cell] == 1:
                    continue
                front = cells.start[cell] + cells.reached[cell]
                if cells.place[w] >= front:
                    if cells.reached[cell] == 0:
                        cells.open[opened], opened = cell, opened + 1
                    _move(cells, w, front)
                    cells.reached[cell] += 1
                    cells.key[w] = 0
                cells.key[w] += _hash(cells.cell[v], links.kind[e])
        fresh = np.int64(0)  # A literal would make Numba compile the callee twice.
        for f in range(opened):
            cell = cells.open[f]
            start = cells.start[cell]
            _split(cells, start, start + cells.reached[cell], 0.0)
            cells.reached[cell] = 0
            fresh = _freshen(cells, start, cell, fresh)
        changed |= fresh > 0
    return changed


@borrowing
def _refine_all(cells: _Cells, links: _Links) -> None:
    for v in range(len(cells.key)):
        cells.fresh[v] = v
    _refine(cells, links, len(cells.key))


@borrowing
def _single_out(cells: _Cells, links: _Links, v: int) -> bool:
    """Give v a cell of its own, and refine. If nothing else splits, its fellows are its twins."""
    start = cells.start[cells.cell[v]]
    _move(cells, v, start)
    _split(cells, start, start + 1, 0.0)
    cells.fresh[0] = v
    return _refine(cells, links, np.int64(1))


@borrowing
def _best_to_single_out(cells: _Cells, trial: _Cells, links: _Links, cell: int) -> int:
    """Try each node, since refinement alone sees no difference between a triangle and a hexagon."""
    n, best, highest = len(cells.key), 0, -1
    for p in range(cells.start[cell], cell):
        for v in range(n):
            trial.node[v], trial.place[v] = cells.node[v], cells.place[v]
            trial.cell[v], trial.start[v + 1] = cells.cell[v], cells.start[v + 1]
        if not _single_out(trial, links, cells.node[p]):
            return cells.node[p]
        outcome = 0
        for v in range(n):
            for e in range(links.pointer[v], links.pointer[v + 1]):
                outcome += _hash(trial.cell[v] * n + trial.cell[links.other[e]], links.kind[e])
        if outcome > highest:
            best, highest = cells.node[p], outcome
    return best


@_allocating
def _classify(edges: Array, features: Array, rows: Array) -> None:
    """Give edges the same class if their ``rows`` of ``features`` are equal within rounding."""
    cells = _one_cell(len(edges))
    _split_by_features(cells, np.int64(0), len(edges), features, rows)
    for e in range(len(edges)):
        edges[e, 2] = cells.cell[e]


@_allocating
def settle(order: Array, keep: int, score: Array, slack: Array, x: Array, edges: Array) -> None:
    """Rearrange the nodes that tie with the last one kept, so that ``order[:keep]`` are to stay.

    Args:
        order: One graph's nodes, by falling score, ``[n]``.
        score: One for each node.
        slack: How far rounding may have moved each score.
        x: Features, with a row for each node.
        edges: Rows of two places in ``order`` and a class, ``[E, 3]``.
    """
    n, last = len(order), order[keep - 1]
    low, high = keep - 1, keep
    while low > 0 and score[order[low - 1]] <= score[last] + slack[last]:
        low -= 1
    while high < n and score[order[high]] >= score[last] - slack[last]:
        high += 1
    cells, links, rows = _one_cell(n), _link(n, edges), np.zeros(n, np.int64)
    for v in range(n):
        rows[v], cells.key[v] = order[v], int(v < low) + int(v < high)
    _split(cells, np.int64(0), n, 0.0)
    # Edges come first: they are exact, where values can lie at the rim of their tolerance.
    _refine_all(cells, links)
    if cells.cell[cells.node[keep - 1]] > keep:
        start, stop = (0, n) if len(edges) else (low, high)
        _split_by_features(cells, start, stop, x, rows)
        for v in range(n):
            cells.tolerance[v] = MARGIN * slack[rows[v]]
        _split_by_column(cells, start, stop, score, rows)
        _refine_all(cells, links)
    trial, budget = _one_cell(n), LOOKAHEAD
    while cells.cell[cells.node[keep - 1]] > keep:
        v = cells.node[keep - 1]
        cell = cells.cell[v]
        cost = (cell - cells.start[cell]) * (n + len(edges))
        if cost <= budget:
            v, budget = _best_to_single_out(cells, trial, links, cell), budget - cost
        if not _single_out(cells, links, v):
            break
    kept, dropped = low, keep
    for v in range(low, high):
        if cells.place[v] < keep:
            order[kept], kept = rows[v], kept + 1
        else:
            order[dropped], dropped = rows[v], dropped + 1


@_allocating
def settle_batch(
    order: Array, cuts: Array, score: Array, slack: Array, x: Array, edges: Array, attributes: Any
) -> None:
    """:func:`settle` in some graphs of a batch.

    Args:
        cuts: Each one's first place in ``order``, its nodes, and how many stay, ``[G, 3]``.
        edges: The whole batch's, ``[2, E]``.
        attributes: Their features, ``[E, D]``, or None.
    """
    owner, place = np.zeros(len(order), np.int64), np.zeros(len(order), np.int64)
    for graph in range(len(cuts)):
        for p in range(cuts[graph, 1]):
            v = order[cuts[graph, 0] + p]
            owner[v], place[v] = graph + 1, p
    pointer, inside, count = np.zeros(len(cuts) + 2, np.int64), np.zeros(len(edges[0]), np.int64), 0
    for e in range(len(inside)):
        if 0 < owner[edges[0, e]] == owner[edges[1, e]]:
            pointer[owner[edges[0, e]] + 1] += 1
            inside[count], count = e, count + 1
    for graph in range(len(cuts)):
        pointer[graph + 2] += pointer[graph + 1]
    links, origin = np.zeros((count, 3), np.int64), np.zeros(count, np.int64)
    for e in inside[:count]:
        at = pointer[owner[edges[0, e]]]
        links[at, 0], links[at, 1], origin[at] = place[edges[0, e]], place[edges[1, e]], e
        pointer[owner[edges[0, e]]] += 1
    for graph in range(len(cuts)):
        first, begin, end = cuts[graph, 0], pointer[graph], pointer[graph + 1]
        if attributes is not None:
            _classify(links[begin:end], attributes, origin[begin:end])
        nodes = order[first : first + cuts[graph, 1]]
        settle(nodes, cuts[graph, 2], score, slack, x, links[begin:end])
