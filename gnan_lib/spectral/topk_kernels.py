"""Exact top-k selection on a CPU: a streaming pass, and a shortlist that usually makes it needless.

A row's *shortlist* holds its pairs in order of the size of their terms, in tiles of sixteen. At
each checkpoint it also holds the least and greatest value that each term takes in the rest of the
row. Whatever the filter, those give an upper bound on ψ there; once the k-th best value so far
beats the bound, the row's choice is certain. A row that runs out of shortlist first is streamed.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import prange
from numba.cpython.unsafe.numbers import trailing_zeros

from gnan_lib.spectral import jit
from gnan_lib.spectral.basis import Basis, fill_lanes, lane_buffer, wavelet, within_reach
from gnan_lib.spectral.simd import LANES, absolute, bits, fma, lane, load, splat, store, where

# The tile counts after which a bound is checked; one a lane, so that all come from one sum.
CHECKPOINTS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 2**30])
_NOBODY = 2**62
_BUCKETS = 1024


class Shortlist(NamedTuple):
    """Rows are positions. Row r owns the tiles from ``first_tile[r]`` on.

    Attributes:
        terms: ``[tiles, order + 1, LANES]``.
        nodes: ``[tiles * LANES]``, the other end of each pair.
        counts: How many pairs each row lists.
        complete: Whether those are all the pairs that the row may choose.
        bounds: ``[rows, 2, order + 1, LANES]``, least and greatest, a checkpoint a lane.
            Empty for a list that is always read in full.
    """

    first_tile: np.ndarray
    terms: np.ndarray
    nodes: np.ndarray
    counts: np.ndarray
    complete: np.ndarray
    bounds: np.ndarray

    @classmethod
    def empty(cls, basis: Basis, length: int, *, bounded: bool) -> "Shortlist":
        """Room for ``length`` pairs a row, or for its whole component if that is smaller."""
        tiles = -(-np.minimum(basis.graph.stop - basis.graph.start, length) // LANES)
        rows, count = len(tiles), basis.order + 1
        return cls(
            first_tile=np.concatenate([[0], tiles.cumsum()]),
            terms=torch.zeros(tiles.sum(), count, LANES, dtype=basis.dtype).numpy(),
            nodes=np.zeros(tiles.sum() * LANES, np.int32),
            counts=np.zeros(rows, np.int64),
            complete=np.zeros(rows, bool),
            bounds=torch.zeros(rows * bounded, 2, count, LANES, dtype=basis.dtype).numpy(),
        )


@jit.inlined
def _offer(best: Any, who: Any, slots: Any, at: int, value: Any, node: int, slot: int) -> None:
    """Insert into list ``at``, which is sorted by value and then by node; the last drops out."""
    place = best.shape[1]
    while place and (
        value > best[at, place - 1] or (value == best[at, place - 1] and node < who[at, place - 1])
    ):
        place -= 1
        if place + 1 < best.shape[1]:
            best[at, place + 1] = best[at, place]
            who[at, place + 1] = who[at, place]
            slots[at, place + 1] = slots[at, place]
    if place < best.shape[1]:
        best[at, place], who[at, place], slots[at, place] = value, node, slot


@jit.inlined
def _publish(
    best: Any, who: Any, slots: Any, at: int, terms: Any, step: int, out: Any, head: int, node: int
) -> None:
    """Copy one finished list, with its pairs' terms. Spare places point at the node itself."""
    values, nodes, chosen = out
    for place in range(best.shape[1]):
        filled = who[at, place] != _NOBODY
        values[node, head, place] = best[at, place]
        nodes[node, head, place] = who[at, place] if filled else node
        slot = slots[at, place]
        for term in range(chosen.shape[3]):
            chosen[head, node, place, term] = terms[np.uint64(slot + term * step)] if filled else 0


@jit.serial
def _stream_share(
    graph: Any, rows: Any, widest: int, coefficients: Any, out: Any, thread: int, threads: int
) -> None:
    (heads, count), k = coefficients.shape, out[0].shape[2]
    terms = lane_buffer(graph, count * widest * LANES)
    best, floors = np.empty((heads * LANES, k), terms.dtype), lane_buffer(graph, heads * LANES)
    who, slots = np.empty(best.shape, np.int64), np.zeros(best.shape, np.int64)
    for begin in range(thread * LANES, len(rows), threads * LANES):
        block = rows[begin : begin + LANES]
        fill_lanes(graph, block, count - 1, terms)
        first = graph.start[block[0]]
        step = (graph.stop[block[-1]] - first) * LANES
        best[:], floors[:], who[:] = -np.inf, -np.inf, _NOBODY
        for at in range(0, step, LANES):
            for head in range(heads):
                value = wavelet(terms, at, step, coefficients, head)
                contends = value >= load(floors, head * LANES)
                if not bits(contends):
                    continue
                hits = bits(contends & within_reach(terms, at, step, count))
                while hits:
                    index = trailing_zeros(hits)
                    hits &= hits - 1
                    entry, node = head * LANES + index, graph.nodes[first + at // LANES]
                    _offer(best, who, slots, entry, lane(value, index), node, at + index)
                    floors[entry] = best[entry, k - 1]
        for index, row in enumerate(block):
            for head in range(heads):
                entry = head * LANES + index
                _publish(best, who, slots, entry, terms, step, out, head, graph.nodes[row])


@jit.parallel
def stream(graph: Any, rows: Any, widest: int, coefficients: Any, out: Any, threads: int) -> None:
    """Choose for these sorted positions by making their terms and scoring every pair."""
    for thread in prange(threads):
        _stream_share(graph, rows, widest, coefficients, out, np.int64(thread), threads)


@jit.serial
def _rank(graph: Any, sizes: Any, index: int, first: int, k: int, ranked: Any, tally: Any) -> int:
    """Sort one lane's reachable columns by size, roughly: a counting sort on the leading bits.

    The k lowest-numbered nodes go first, since a flat filter ties everything and chooses them.
    """
    width = len(sizes)
    leading = sizes.view(np.int32)
    lowest = np.full((1, k), -np.inf)
    who, slots = np.full((1, k), _NOBODY), np.zeros((1, k), np.int64)
    for column in range(width):
        if graph.nodes[first + column] < who[0, k - 1] and leading[column, index]:
            _offer(lowest, who, slots, 0, 0.0, graph.nodes[first + column], column)
    for place in range(k):
        if who[0, place] != _NOBODY:
            sizes[slots[0, place], index] = np.inf
    tally[:] = 0
    for column in range(width):
        tally[_BUCKETS - (leading[column, index] >> 21)] += 1
    reachable = width - tally[_BUCKETS]
    for bucket in range(_BUCKETS):
        tally[bucket + 1] += tally[bucket]
    for column in range(width):
        bucket = _BUCKETS - 1 - (leading[column, index] >> 21)
        ranked[tally[bucket]] = column
        tally[bucket] += 1
    return int(reachable)


@jit.serial
def _list_share(
    graph: Any, widest: int, importance: Any, k: int, shortlist: Any, thread: int, threads: int
) -> None:
    count, total = len(importance), len(graph.nodes)
    first_tile, tiles, nodes, counts, complete, bounds = shortlist
    terms, listed = lane_buffer(graph, count * widest * LANES), lane_buffer(graph, widest * LANES)
    all_sizes = np.empty((widest, LANES), np.float32)
    ranked, tally = np.empty((LANES, widest), np.int32), np.empty(_BUCKETS + 1, np.int64)
    least, most = np.empty((count, LANES), terms.dtype), np.empty((count, LANES), terms.dtype)
    for begin in range(thread * LANES, total, threads * LANES):
        block = np.arange(begin, min(begin + LANES, total))
        fill_lanes(graph, block, count - 1, terms)
        first = graph.start[begin]
        step = (graph.stop[block[-1]] - first) * LANES
        sizes = all_sizes[: step // LANES]
        for at in range(0, step, LANES):
            size = splat(terms, 0)
            for term in range(count):
                size = fma(absolute(load(terms, term * step + at)), importance[term], size)
            store(listed, at, where(within_reach(terms, at, step, count), size + 1e-30, 0))
        sizes.reshape(-1)[:] = listed[:step]
        listed[:step] = 0
        for index, row in enumerate(block):
            reachable = _rank(graph, sizes, index, first, k, ranked[index], tally)
            counts[row] = min(reachable, (first_tile[row + 1] - first_tile[row]) * LANES)
            complete[row] = counts[row] == reachable
            for place in range(counts[row]):
                listed[ranked[index, place] * LANES + index] = 1
        for term in range(count):  # The range of each term over the pairs left out.
            low = high = splat(terms, 0)
            for at in range(0, step, LANES):
                value = where(load(listed, at) == 0, load(terms, term * step + at), 0)
                low, high = where(low > value, value, low), where(value > high, value, high)
            store(least, term * LANES, low)
            store(most, term * LANES, high)
        for index, row in enumerate(block):
            for place in range(counts[row]):
                nodes[first_tile[row] * LANES + place] = graph.nodes[first + ranked[index, place]]
        for term in range(count):  # One term at a time stays in the cache.
            for index, row in enumerate(block):
                below, above, stop = least[term, index], most[term, index], counts[row]
                for checkpoint in range(LANES - 1, -2, -1):
                    start = min(CHECKPOINTS[checkpoint] * LANES, stop) if checkpoint >= 0 else 0
                    for place in range(start, stop):
                        entry = terms[np.uint64(term * step + ranked[index, place] * LANES + index)]
                        tiles[first_tile[row] + (place >> 4), term, place & 15] = entry
                        below, above = min(below, entry), max(above, entry)
                    if checkpoint >= 0:
                        bounds[row, 0, term, checkpoint] = below
                        bounds[row, 1, term, checkpoint] = above
                    stop = start


@jit.parallel
def fill_shortlist(
    graph: Any, widest: int, importance: Any, k: int, shortlist: Any, threads: int
) -> None:
    """List each row's largest pairs, a pair's size being Σ ``importance[i]`` · |T_i|."""
    for thread in prange(threads):
        _list_share(graph, widest, importance, k, shortlist, np.int64(thread), threads)


@jit.serial
def _scan_share(
    row_nodes: Any, shortlist: Any, coefficients: Any, out: Any, unsure: Any, begin: int, end: int
) -> None:
    (heads, count), k = coefficients.shape, out[0].shape[2]
    first_tile, tiles, nodes, counts, complete, bounds = shortlist
    terms = tiles.reshape(-1)
    best = np.empty((1, k), terms.dtype)
    who, slots = np.empty((1, k), np.int64), np.zeros((1, k), np.int64)
    flat = [not coefficients[head, 1:].any() for head in range(heads)]
    for row in range(begin, end):
        for head in range(heads):
            ceilings = splat(terms, 0 if bounds.size else np.inf)
            for term in range(count if bounds.size else 0):
                side = 1 if coefficients[head, term] > 0 else 0
                extreme = load(bounds, ((row * 2 + side) * count + term) * LANES)
                ceilings = fma(extreme, coefficients[head, term], ceilings)
            for place in range(k):
                best[0, place], who[0, place] = -np.inf, _NOBODY
            checkpoint, certain = 0, False
            for done in range(1, (counts[row] + LANES - 1) // LANES + 1):
                tile = first_tile[row] + done - 1
                value = wavelet(terms, tile * count * LANES, LANES, coefficients, head)
                left = counts[row] - (done - 1) * LANES
                hits = bits(value >= best[0, k - 1]) & ((1 << min(left, LANES)) - 1)
                while hits:
                    index = trailing_zeros(hits)
                    hits &= hits - 1
                    node, slot = nodes[tile * LANES + index], tile * count * LANES + index
                    _offer(best, who, slots, 0, lane(value, index), node, slot)
                if done == CHECKPOINTS[checkpoint] or left <= LANES:
                    certain = best[0, k - 1] > lane(ceilings, checkpoint) or (
                        flat[head] and bounds.size > 0 and done * LANES > k
                    )
                    if certain:
                        break
                    checkpoint += 1
            if not (certain or complete[row]):
                unsure[row] = True
                break
            _publish(best, who, slots, 0, terms, LANES, out, head, row_nodes[row])


@jit.parallel
def scan(
    row_nodes: Any, shortlist: Any, coefficients: Any, out: Any, unsure: Any, threads: int
) -> None:
    """Choose from the shortlist, and mark the rows whose choice it cannot make certain."""
    for thread in prange(threads):
        for begin in range(np.int64(thread) * 256, len(unsure), threads * 256):
            end = min(begin + 256, len(unsure))
            _scan_share(row_nodes, shortlist, coefficients, out, unsure, begin, end)
