"""Thresholded attention on a CPU, sixteen rows at a time.

An entry of a block (see ``columns``) is *live* for a head if any of its lanes passes. ``values`` is
``[N, F]`` by position, with F a whole number of vectors.
"""

from typing import Any, NamedTuple

import numpy as np

from gnan_lib.kernels import jit
from gnan_lib.kernels.basis import (
    ShiftedLaplacian,
    add_terms,
    advance,
    aligned,
    distances_from,
    within_reach,
)
from gnan_lib.kernels.columns import (
    NEAREST,
    OFFSET,
    POSITION,
    UNLISTED,
    Columns,
    every_column,
    needed,
)
from gnan_lib.kernels.simd import (
    LANES,
    absolute,
    bits,
    chance,
    exp,
    fma,
    how_many,
    larger,
    load,
    prefetch,
    splat,
    store,
    total,
    where,
)

UNKEPT = -1
_CHUNK = 128
"""Entries whose weights stay in the fastest cache while all the features go by."""


class Passing(NamedTuple):
    """The pairs that pass under some heads, with their weights, as far as there is room for them.

    Attributes:
        widest: The most columns that a block spans.
        scanned: For each block, the entries to read, or ``UNLISTED``.
        spans: ``[heads, blocks, 2]``. Where the live entries start, or ``UNKEPT``, and end.
        weights: A vector for each of ``live``.
        empty: ``[heads, N]``, the nodes with nothing above the threshold.
    """

    graph: ShiftedLaplacian
    columns: Columns
    widest: int
    coefficients: np.ndarray
    threshold: float
    scanned: np.ndarray
    spans: np.ndarray
    live: np.ndarray
    weights: np.ndarray
    empty: np.ndarray


@jit.serial
def _workspace(passing: Any) -> Any:
    """Room for one block: its terms and entries; then by head, weights, live entries and spans."""
    (heads, count), widest = passing.coefficients.shape, passing.widest
    return (
        aligned(passing.weights, count * widest * LANES),
        np.empty((widest, 3), np.int32),
        aligned(passing.weights, heads * widest * LANES),
        np.empty((heads * widest, 3), np.int32),
        np.empty((heads, 2), np.int64),
    )


class _Source(NamedTuple):
    """A block's terms, and the entries that may be live.

    Attributes:
        distances: Empty if the terms are listed. Otherwise they are yet to be made.
        slots: How many terms to take at a time. A few at a time stay in the processor's cache.
    """

    rows: np.ndarray
    terms: np.ndarray
    step: int
    entries: np.ndarray
    distances: np.ndarray
    slots: int


@jit.serial
def _source(passing: Any, block: int, workspace: Any) -> Any:
    columns, length, (heads, count) = (
        passing.columns,
        passing.scanned[block],
        passing.coefficients.shape,
    )
    rows, (terms, entries) = columns.rows[block * LANES : (block + 1) * LANES], workspace[:2]
    if length != UNLISTED:
        entries = columns.entries[columns.firsts[block] : columns.firsts[block] + length]
        terms = columns.terms[columns.places[block] :]
        return _Source(rows, terms, LANES, entries, np.empty(0, np.int32), count)
    distances = distances_from(passing.graph, rows, count - 1)
    length = every_column(passing.graph.start[rows[0]], distances, count, entries)
    slots = count if passing.threshold < 0 else max(3, heads)
    return _Source(rows, terms, len(distances) * LANES, entries[:length], distances, slots)


@jit.serial
def _make(passing: Any, source: Any, low: int, slots: int) -> int:
    """Have the terms from ``low`` on ready, that one first, and return where they end."""
    count = passing.coefficients.shape[1]
    if len(source.distances):
        advance(passing.graph, source.rows, source.distances, source.terms, low, slots, count)
    return int(min(low + slots, count))


@jit.serial
def _weigh(passing: Any, source: Any, workspace: Any) -> None:
    """Find each head's live entries and their softmax, in the workspace."""
    (rows, terms, step, entries, _, slots), (weights, live, spans) = source, workspace[2:]
    coefficients, threshold, widest = passing.coefficients, passing.threshold, passing.widest
    heads, count = coefficients.shape
    for head in range(heads):
        spans[head] = head * widest
    for low in range(0, count, slots):
        high = _make(passing, source, low, slots)
        for entry in range(len(entries)):
            position, nearest, at = entries[entry, 0], entries[entry, 1], entries[entry, 2]
            for head in range(heads if nearest < high else 0):
                own, span = (head * widest + entry) * LANES, (max(nearest, low), high)
                value = load(weights, own) if nearest < low else splat(weights, 0)
                value = add_terms(value, terms, at - low * step, step, coefficients, head, span)
                if high < count:
                    store(weights, own, value)
                    continue
                passes = value > threshold
                if threshold < 0:
                    passes = passes & within_reach(
                        terms, at + nearest * step, step, count - nearest
                    )
                end = np.uint64(spans[head, 1])
                store(weights, np.int64(end) * LANES, where(passes, value, -np.inf))
                live[end, POSITION], live[end, NEAREST], live[end, OFFSET] = position, nearest, at
                spans[head, 1] += bits(passes) != 0
    for head in range(heads):
        begin, end = spans[head, 0] * LANES, spans[head, 1] * LANES
        peak, mass = splat(weights, -np.inf), splat(weights, 0)
        for at in range(begin, end, LANES):
            peak = larger(load(weights, at), peak)
        for at in range(begin, end, LANES):
            weight = where(load(weights, at) > -np.inf, exp(load(weights, at) - peak), 0)
            store(weights, at, weight)
            mass = mass + weight
        scale = where(mass > 0, splat(weights, 1) / mass, 0)
        for at in range(begin, end, LANES):
            store(weights, at, load(weights, at) * scale)
        for index, row in enumerate(rows):
            passing.empty[head, passing.graph.nodes[row]] = not bits(mass > 0) >> index & 1


@jit.serial
def choose(passing: Any, reaches: Any, thread: int, threads: int) -> None:
    """Weigh every block, and keep the result while this thread's share of the room lasts."""
    workspace, share = _workspace(passing), len(passing.live) // threads
    (weights, live, spans), free = workspace[2:], thread * share
    kept_weights, kept_live = passing.weights, passing.live
    for block in range(thread, len(passing.scanned), threads):
        passing.scanned[block] = needed(passing.columns, block, reaches, passing.threshold)
        _weigh(passing, _source(passing, block, workspace), workspace)
        fits = free + spans[:, 1].sum() - spans[:, 0].sum() <= (thread + 1) * share
        for head, (begin, end) in enumerate(spans):
            passing.spans[head, block, 0] = free if fits else UNKEPT
            for entry in range(begin, end if fits else 0):
                store(kept_weights, free * LANES, load(weights, entry * LANES))
                for field in range(3):
                    kept_live[np.uint64(free), field] = live[np.uint64(entry), field]
                free += 1
            passing.spans[head, block, 1] = free


@jit.serial
def _weighed(passing: Any, block: int, workspace: Any) -> Any:
    """A block's weights, live entries and spans: those that were kept, or the same again."""
    if passing.spans[0, block, 0] != UNKEPT:
        return passing.weights, passing.live, passing.spans[:, block].copy()
    _weigh(passing, _source(passing, block, workspace), workspace)
    return workspace[2:]


@jit.lean
def _drop(weights: Any, live: Any, begin: int, end: int, seed: int, keep: float, out: Any) -> None:
    for entry in range(begin, end):
        weight = load(weights, entry * LANES)
        if keep < 1:
            stays = chance(seed, live[np.uint64(entry), POSITION], keep)
            weight = where(stays, weight * (1 / keep), 0)
        store(out, (entry - begin) * LANES, weight)


@jit.lean
def _seed(passing: Any, seed: int, block: int, head: int) -> int:
    return seed + (block * len(passing.spans) + head) * 0x9E3779B9


@jit.lean
def _eight(array: Any, at: int, step: int) -> Any:
    """Eight vectors, which a loop can keep in registers."""
    a, b, c, d = at, at + 2 * step, at + 4 * step, at + 6 * step
    low = load(array, a), load(array, a + step), load(array, b), load(array, b + step)
    return (*low, load(array, c), load(array, c + step), load(array, d), load(array, d + step))


@jit.lean
def _scalars(array: Any, at: int) -> Any:
    u, a = np.uint64, array
    low = a[u(at)], a[u(at + 1)], a[u(at + 2)], a[u(at + 3)]
    return (*low, a[u(at + 4)], a[u(at + 5)], a[u(at + 6)], a[u(at + 7)])


@jit.lean
def _combine(vectors: Any, scalars: Any, at: int, start: Any) -> Any:
    for index in range(8):
        start = fma(vectors[index], scalars[np.uint64(at + index)], start)
    return start


@jit.serial
def forward(passing: Any, job: Any, out: Any, thread: int, threads: int) -> None:
    """Fill ``out[node, head, f]``. The job is values, and dropout's seed and chance of keeping."""
    (values, seed, keep), (_, heads, features) = job, out.shape
    workspace, width, flat = _workspace(passing), values.shape[1], values.reshape(-1)
    sums, dropped = aligned(values, width * LANES), aligned(values, _CHUNK * LANES)
    for block in range(thread, len(passing.scanned), threads):
        weights, live, spans = _weighed(passing, block, workspace)
        rows = passing.columns.rows[block * LANES : (block + 1) * LANES]
        for head in range(heads):
            sums[:], own_seed = 0, _seed(passing, seed, block, head)
            for begin in range(spans[head, 0], spans[head, 1], _CHUNK):
                end = min(begin + _CHUNK, spans[head, 1])
                _drop(weights, live, begin, end, own_seed, keep, dropped)
                for f in range(0, features, 8):
                    s0, s1, s2, s3, s4, s5, s6, s7 = _eight(sums, f * LANES, LANES)
                    for entry in range(begin, end):
                        w = load(dropped, (entry - begin) * LANES)
                        v = _scalars(flat, live[np.uint64(entry), POSITION] * width + f)
                        s0, s1, s2 = fma(w, v[0], s0), fma(w, v[1], s1), fma(w, v[2], s2)
                        s3, s4, s5 = fma(w, v[3], s3), fma(w, v[4], s4), fma(w, v[5], s5)
                        s6, s7 = fma(w, v[6], s6), fma(w, v[7], s7)
                    for offset, vector in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                        store(sums, (f + offset) * LANES, vector)
            for index, row in enumerate(rows):
                node = np.uint64(passing.graph.nodes[row])
                for f in range(features):
                    out[node, head, f] = sums[f * LANES + index]


@jit.serial
def _to_coefficients(
    passing: Any, source: Any, live: Any, spans: Any, pulls: Any, grad: Any
) -> None:
    """Add the coefficients' gradient, from that of ψ at each head's live entries."""
    terms, step, sums = source.terms, source.step, aligned(pulls, grad.shape[1] * LANES)
    for low in range(0, grad.shape[1], source.slots):
        high = _make(passing, source, low, source.slots)
        for head, (first, last) in enumerate(spans):
            sums[:] = 0
            for entry in range(first, last):
                pull = load(pulls, head * pulls.shape[1] + (entry - first) * LANES)
                at = live[np.uint64(entry), OFFSET] - low * step
                later = live[np.uint64(min(entry + 6, last - 1)), OFFSET] - low * step
                for term in range(max(live[np.uint64(entry), NEAREST], low), high):
                    prefetch(terms, later + term * step)
                    product = fma(pull, load(terms, at + term * step), load(sums, term * LANES))
                    store(sums, term * LANES, product)
            for term in range(low, high):
                grad[head, term] += total(load(sums, term * LANES))


@jit.serial
def backward(passing: Any, job: Any, grad: Any, sums: Any, thread: int, threads: int) -> None:
    """Add the gradients of the values and of the coefficients to ``sums``, a copy a thread."""
    (values, seed, keep), (_, heads, features) = job, grad.shape
    workspace, width, flat = _workspace(passing), values.shape[1], values.reshape(-1)
    value_grad, coefficient_grad = sums[0][thread], sums[1][thread]
    by_row, by_feature = aligned(values, width * LANES), aligned(values, width * LANES)
    dropped = aligned(values, _CHUNK * LANES)
    all_pulls = aligned(values, heads * passing.widest * LANES).reshape(heads, -1)
    for block in range(thread, len(passing.scanned), threads):
        weights, live, spans = _weighed(passing, block, workspace)
        rows = passing.columns.rows[block * LANES : (block + 1) * LANES]
        for head in range(heads):
            by_row[:], by_feature[:], pulls = 0, 0, all_pulls[head]
            for index, row in enumerate(rows):
                node = np.uint64(passing.graph.nodes[row])
                for f in range(features):
                    by_row[index * width + f] = by_feature[f * LANES + index] = grad[node, head, f]
            (first, last), average = spans[head], splat(values, 0)
            for begin in range(first, last, _CHUNK):
                end = min(begin + _CHUNK, last)
                _drop(weights, live, begin, end, _seed(passing, seed, block, head), keep, dropped)
                for f in range(0, width, LANES):
                    upper, lower = _eight(by_row, f, width), _eight(by_row, 8 * width + f, width)
                    for entry in range(begin, end):
                        at = live[np.uint64(entry), POSITION] * width + f
                        own = (entry - begin) * LANES
                        one = _combine(upper, dropped, own, load(value_grad, at))
                        store(value_grad, at, _combine(lower, dropped, own + 8, one))
                for f in range(0, features, 8):
                    upstream = _eight(by_feature, f * LANES, LANES)
                    for entry in range(begin, end):
                        at = live[np.uint64(entry), POSITION] * width + f
                        own = (entry - first) * LANES
                        pull = load(pulls, own) if f else splat(values, 0)
                        store(pulls, own, _combine(upstream, flat, at, pull))
                for entry in range(begin, end):
                    own = (entry - first) * LANES
                    pull = load(pulls, own) * load(dropped, (entry - begin) * LANES)
                    store(pulls, own, pull)
                    average = average + pull
            for entry in range(first, last):  # Through the softmax, to the gradient of ψ.
                own = (entry - first) * LANES
                store(pulls, own, load(pulls, own) - load(weights, entry * LANES) * average)
        source = _source(passing, block, workspace)
        _to_coefficients(passing, source, live, spans, all_pulls, coefficient_grad)


@jit.serial
def summarise(passing: Any, thread: int, threads: int) -> Any:
    """For each head, the sum of the weights at each distance, and last the number of pairs."""
    workspace, (heads, count) = _workspace(passing), passing.coefficients.shape
    sums = np.zeros((heads, count + 1))
    for block in range(thread, len(passing.scanned), threads):
        weights, live, spans = _weighed(passing, block, workspace)
        source = _source(passing, block, workspace)
        terms, step = source.terms, source.step
        _make(passing, source, np.int64(0), count)
        for head in range(heads):
            for entry in range(spans[head, 0], spans[head, 1]):
                left = load(weights, entry * LANES)
                sums[head, count] += how_many(left > 0)
                for term in range(live[entry, NEAREST], count):
                    reached = absolute(load(terms, live[entry, OFFSET] + term * step)) > 0
                    here = where(reached, left, 0)
                    sums[head, term] += total(here)
                    if not bits((left := left - here) > 0):
                        break
    return sums
