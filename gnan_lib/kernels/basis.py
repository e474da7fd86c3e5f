"""The Chebyshev recurrence, a block of sixteen rows at a time."""

from typing import Any, NamedTuple

import numpy as np

from gnan_lib.kernels import jit
from gnan_lib.kernels.simd import (
    LANES,
    absolute,
    fma,
    load,
    narrow,
    prefetch,
    splat,
    store,
    where,
    widen,
)


class ShiftedLaplacian(NamedTuple):
    """L − I = −D^-½ A D^-½ in compressed rows, by position; an isolated node's row is empty.

    Attributes:
        nodes: The node at each position.
        start: The first position of each position's component; ``stop`` is one past its last.
        alike: One past the last position whose surroundings look like this one's.
    """

    offsets: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    nodes: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    alike: np.ndarray


@jit.serial
def distances_from(graph: Any, rows: Any, order: int) -> Any:
    """Each column's hops from the nearest of these sorted rows, or ``order + 1`` if that is fewer.

    The columns are the positions from the start of the first row's component to the end of the
    last one's.
    """
    first = graph.start[rows[0]]
    width = graph.stop[rows[-1]] - first
    distances, queue = np.full(width, order + 1, np.int32), np.empty(width + 1, np.int32)
    for index, row in enumerate(rows):
        distances[row - first], queue[index] = 0, row
    done, queued = 0, len(rows)
    while done < queued < width:
        hops = distances[queue[done] - first] + 1
        if hops > order:
            break
        for edge in range(graph.offsets[queue[done]], graph.offsets[queue[done] + 1]):
            other = graph.columns[np.uint64(edge)]
            known = distances[np.uint64(other - first)]
            distances[np.uint64(other - first)], queue[np.uint64(queued)] = min(known, hops), other
            queued += known > hops
        done += 1
    return distances


@jit.serial
def advance(
    graph: Any, rows: Any, distances: Any, terms: Any, low: int, slots: int, count: int
) -> None:
    """The recurrence for up to sixteen rows, from term ``low`` on, for as many as there are slots.

    ``terms`` is ``[slots, columns, LANES]``, and term i takes slot ``i % slots``. Each sum is taken
    in float64 and rounded once, so that in float32 no term depends on the order of a node's
    neighbours, and hence on how the nodes are numbered.
    """
    first, step = graph.start[rows[0]], len(distances) * LANES
    offsets, columns, weights = graph.offsets, graph.columns, graph.weights
    ahead, last = np.uint64(32), np.uint64(len(columns) - 1)  # Unsigned, so never checked for sign.
    if not low:
        terms[:step] = 0
        for index, row in enumerate(rows):
            terms[(row - first) * LANES + index] = 1
    for term in range(max(low, 1), min(low + slots, count)):
        new, old = term % slots * step, (term - 2) % slots * step
        previous = (term - 1) % slots * step - first * LANES
        for column in range(len(distances)):
            product, at = widen(splat(terms, 0)), column * LANES
            if distances[np.uint64(column)] > term:
                store(terms, new + at, splat(terms, 0))
                continue
            begin, end = offsets[np.uint64(first + column)], offsets[np.uint64(first + column + 1)]
            for edge in range(np.uint64(begin), np.uint64(end)):
                prefetch(terms, previous + np.int64(columns[min(edge + ahead, last)]) * LANES)
                earlier = widen(load(terms, previous + np.int64(columns[edge]) * LANES))
                product = fma(earlier, weights[edge], product)
            if term > 1:
                product = product + product - widen(load(terms, old + at))
            store(terms, new + at, narrow(product, terms))


@jit.serial
def fill_lanes(graph: Any, rows: Any, order: int, terms: Any) -> Any:
    """All of a block's terms, a slot each. Returns the columns' distances."""
    distances = distances_from(graph, rows, order)
    advance(graph, rows, distances, terms, np.int64(0), order + 1, order + 1)
    return distances


@jit.lean
def add_terms(
    value: Any, terms: Any, at: int, step: int, factors: Any, head: int, span: Any
) -> Any:
    """Add a span of the terms of ψ. Every kernel rounds it this one way."""
    for term in range(*span):
        value = fma(load(terms, at + term * step), factors[np.uint64(head), np.uint64(term)], value)
    return value


@jit.lean
def wavelet(terms: Any, at: int, step: int, coefficients: Any, head: int) -> Any:
    """ψ for sixteen pairs whose terms lie ``step`` apart."""
    span = 0, coefficients.shape[1]
    return add_terms(splat(terms, 0), terms, at, step, coefficients, head, span)


@jit.lean
def within_reach(terms: Any, at: int, step: int, count: int) -> Any:
    """Which pairs are at most ``order`` hops apart: T_d is never zero at exactly d hops."""
    size = splat(terms, 0)
    for term in range(count):
        size = size + absolute(load(terms, at + term * step))
    return size > 0


@jit.serial
def aligned(like: Any, size: int) -> Any:
    """Uninitialised room for ``size`` numbers, aligned so that no vector straddles cache lines."""
    room = np.empty(size + LANES, like.dtype)
    skip = np.int64(-np.int64(room.ctypes.data) % 64) // room.itemsize
    return room[skip : skip + size]


@jit.serial
def fill_runs(graph: Any, first: int, terms: Any, distances: Any, count: int, runs: Any) -> None:
    """For a block: the length of the run that starts at each column, or 0 within a run."""
    length, step = splat(terms, 1), len(distances) * LANES
    for at in range(step - LANES, 0, -LANES):
        position = first + at // LANES
        change, nearest = splat(terms, 1), min(distances[at // LANES], distances[at // LANES - 1])
        if graph.alike[position - 1] > position and nearest < count:
            change = splat(terms, 0)
            for term in range(at + nearest * step, count * step, step):
                change = change + absolute(load(terms, term) - load(terms, term - LANES))
        store(runs, at, where(change > 0, length, 0))
        length = where(change == 0, length, 0) + 1
    store(runs, 0, length)
