"""What makes most of a top-k pass needless: each row's largest pairs, and bounds on the others.

Beyond a node's neighbours, T_0 and T_1 are zero, and Cauchy–Schwarz bounds ψ = Σ c_i T_i by a
*radius*, which depends on the pair, times a *reach*, which depends on the filter. There are two:

- ‖T_i / i²‖ · ‖i² c_i‖, since a piecewise linear filter's coefficients fall off as 1 / i².
- ‖S_i / i‖ · ‖i (c_i + c_(i+1))‖ with S_i = T_i − S_(i−1), which is summation by parts. It is the
  tighter one when a filter bends near λ = 0, as trained ones often do, so that signs alternate.

A row's shortlist holds the node, its neighbours, and then pairs by falling radius, in tiles. At a
few checkpoints it also holds a *box*: the range of each term over all that follows. That is the
bound for a filter with few terms, such as a straight one, whose ψ is exactly 0 a few hops away.
"""

from typing import Any, NamedTuple

import numpy as np
import torch

from gnan_lib.kernels import jit
from gnan_lib.kernels.basis import (
    ShiftedLaplacian,
    aligned,
    fill_lanes,
    fill_runs,
    wavelet,
    within_reach,
)
from gnan_lib.kernels.simd import (
    LANES,
    ascending,
    bits,
    first_lane,
    fma,
    lane,
    larger,
    load,
    narrow,
    smaller,
    splat,
    store,
    where,
)

BUCKETS, SHIFT = 1024, 21
"""Pairs are sorted only by the leading bits of a float32."""
CHECKPOINTS = 11
"""Checkpoint j comes after 4 · 2^j tiles, or at the end of the list if that is sooner."""


class Shortlist(NamedTuple):
    """Row r, a position, has ``counts[r]`` entries in the tiles from ``first_tile[r]`` on.

    A run's members are entries of their own, up to k + 1 of them: more could only tie.

    Attributes:
        complete: Whether those are all that the row may choose.
        terms: ``[tiles, order + 1, LANES]``.
        positions: ``[tiles * LANES]``.
        lengths: The same shape. A run's first entry has its length, and the others 0.
        radii: ``[tiles, 2]``, the largest of each radius over whatever follows that tile.
        boxes: ``[rows, CHECKPOINTS, 2, order + 1]``, least and greatest. A fixed list has none.
    """

    first_tile: np.ndarray
    counts: np.ndarray
    complete: np.ndarray
    terms: np.ndarray
    positions: np.ndarray
    lengths: np.ndarray
    radii: np.ndarray
    boxes: np.ndarray

    @classmethod
    def empty(
        cls, graph: ShiftedLaplacian, order: int, tiles: int, boxed: bool = True
    ) -> "Shortlist":
        """No row has an entry yet. The tiles take memory only once they are written."""
        rows, like = len(graph.nodes), torch.from_numpy(graph.weights)
        return cls(
            first_tile=np.zeros(rows, np.int64),
            counts=np.zeros(rows, np.int64),
            complete=np.zeros(rows, bool),
            terms=jit.empty(tiles, order + 1, LANES, like=like).numpy(),
            positions=np.empty(tiles * LANES, np.int32),
            lengths=np.empty(tiles * LANES, np.uint16),
            radii=np.empty((tiles, 2), graph.weights.dtype),
            boxes=np.empty((rows * boxed, CHECKPOINTS, 2, order + 1), graph.weights.dtype),
        )

    @classmethod
    def fixed(cls, graph: ShiftedLaplacian, order: int, length: int) -> "Shortlist":
        """Room for ``length`` single nodes a row, or its component, which are read in full."""
        tiles = -(-np.minimum(graph.stop - graph.start, length) // LANES)
        listed = cls.empty(graph, order, int(tiles.sum()), boxed=False)
        listed.first_tile[:], listed.complete[:] = tiles.cumsum() - tiles, True
        listed.terms[:], listed.positions[:], listed.lengths[:], listed.radii[:] = 0, 0, 1, np.inf
        return listed


class Filters(NamedTuple):
    """``[heads, order + 1]`` coefficients, and what selection needs to know of each head.

    Attributes:
        reaches: ``[heads, 2]``.
        zeros: The size up to which ψ is 0.
        relative: Values that differ by at most this share of their size are tied.
    """

    coefficients: np.ndarray
    reaches: np.ndarray
    zeros: np.ndarray
    relative: Any
    k: int


def reaches(coefficients: np.ndarray) -> np.ndarray:
    """Each head's two, with a margin for rounding. Neither is 0, as a radius may be infinite."""
    far, orders = coefficients[:, 2:].astype(float), np.arange(2, coefficients.shape[1])
    paired = far.copy()
    paired[:, :-1] += far[:, 1:]
    norms = np.linalg.norm([far * orders**2, paired * orders], axis=2)
    return np.ascontiguousarray(1.001 * norms.T + 1e-30, coefficients.dtype)


@jit.lean
def slack(last: Any, relative: Any, zero: Any) -> Any:
    """How far a value may lie from ``last`` and still tie with it."""
    return relative * abs(last) + zero


@jit.lean
def lowest_tie(last: Any, relative: Any, zero: Any) -> Any:
    """The least ψ that ties with ``last``. A tie at zero is left out, so there it is above zero."""
    lowest = last - slack(last, relative, zero)
    return lowest if last < -zero else max(lowest, zero)


@jit.lean
def squared_radii(terms: Any, at: int, step: int, nearest: int, scales: Any) -> Any:
    """Both, for sixteen pairs whose terms before ``nearest`` are zero. ``scales[i]`` is 1 / i."""
    plain = summed = partial = splat(terms, 0)
    for term in range(max(2, nearest), len(scales)):
        value, scale = load(terms, term * step + at), scales[term]
        partial = value - partial
        one, other = value * (scale * scale), partial * scale
        plain, summed = fma(one, one, plain), fma(other, other, summed)
    return plain, summed


@jit.serial
def _measure(
    terms: Any, distances: Any, count: int, runs: Any, blends: Any, squares: Any, keys: Any
) -> None:
    """A block's squared radii, and the keys to list by: their blend, or 0 for no entry."""
    scales, step = 1 / np.arange(0.0, count).astype(terms.dtype), len(distances) * LANES
    for at in range(0, step, LANES):
        nearest = distances[at // LANES]  # The terms before it are zero, and need not be read.
        if nearest >= count:
            store(keys, at, splat(keys, 0))
            continue
        plain, summed = squared_radii(terms, at, step, nearest, scales)
        near = within_reach(terms, at, step, 2 if nearest < 2 else 0)
        key = where(near, splat(terms, 1e30), fma(summed, load(blends, 0), plain) + 1e-30)
        wanted = (load(runs, at) > 0) & within_reach(
            terms, at + nearest * step, step, count - nearest
        )
        store(keys, at, narrow(where(wanted, key, 0), keys))
        store(squares, 2 * at, where(near, splat(terms, np.inf), plain))
        store(squares, 2 * at + LANES, where(near, splat(terms, np.inf), summed))


@jit.serial
def _only_contenders(terms: Any, step: int, filters: Any, keys: Any) -> None:
    """Zero the key of each run that no head has among its k best, or tied with them."""
    coefficients, _, zeros, relative, k = filters
    scores, leaders = np.empty(step, terms.dtype), np.empty((k, LANES), terms.dtype)
    wanted = np.zeros(step, keys.dtype)
    for head in range(len(coefficients)):
        leaders[:] = -np.inf
        # Hubs come last and have the largest ψ, so going backwards raises the k-th soonest.
        for at in range(step - LANES, -1, -LANES):
            value = wavelet(terms, at, step, coefficients, head)
            value = where(load(keys, at) > 0, value, -np.inf)
            store(scores, at, value)
            if bits(value > load(leaders, (k - 1) * LANES)):
                for place in range(0, k * LANES, LANES):
                    leader = load(leaders, place)
                    store(leaders, place, larger(value, leader))
                    value = smaller(value, leader)
        for index in range(LANES):
            leaders[0, index] = lowest_tie(leaders[k - 1, index], relative, zeros[head])
        for at in range(0, step, LANES):
            contends = load(scores, at) >= load(leaders, 0)
            store(wanted, at, where(contends, load(keys, at), load(wanted, at)))
    for at in range(0, step, LANES):
        store(keys, at, load(wanted, at))


@jit.serial
def _bound(row: int, index: int, outer: Any, shortlist: Any) -> None:
    """Fill in a row's radii and boxes, from the pairs left out and then from its tiles, last first.

    Args:
        outer: For the pairs left out, in lane ``index``: each term's least and greatest value, and
            last the two greatest squared radii.
    """
    first_tile, counts, _, tiles, _, _, radii, boxes = shortlist
    count, lanes = tiles.shape[1], np.arange(LANES).astype(np.int32)
    first, listed = first_tile[row], (counts[row] + LANES - 1) // LANES
    for which in range(2):
        most = outer[count, which, index]
        for tile in range(first + listed - 1, first - 1, -1):  # A square may have underflowed.
            radii[tile, which], most = np.sqrt(most) + 1e-18, max(most, radii[tile, which])
    for term in range(count):
        low, high = splat(tiles, outer[term, 0, index]), splat(tiles, outer[term, 1, index])
        tile = listed
        for checkpoint in range(CHECKPOINTS - 1, -1, -1):
            if checkpoint and 2 << checkpoint > listed:  # No scan gets this far.
                continue
            while tile > 4 << checkpoint:
                tile -= 1
                present = splat(lanes, counts[row] - tile * LANES) > load(lanes, 0)
                value = where(present, load(tiles, ((first + tile) * count + term) * LANES), 0)
                low, high = smaller(low, value), larger(high, value)
            boxes[row, checkpoint, 0, term] = lane(ascending(low), 0)
            boxes[row, checkpoint, 1, term] = lane(ascending(high), LANES - 1)


@jit.lean
def box_ceiling(boxes: Any, row: int, checkpoint: int, coefficients: Any, head: int) -> Any:
    """The most that ψ can be in a box. Each box holds 0, so no part of this sum is negative."""
    ceiling = 0.0
    for term in range(coefficients.shape[1]):
        factor = coefficients[head, term]
        ceiling += max(
            factor * boxes[row, checkpoint, 0, term], factor * boxes[row, checkpoint, 1, term]
        )
    return 1.001 * ceiling


@jit.serial
def fill(
    graph: Any,
    rows: Any,
    rooms: Any,
    widest: int,
    filters: Any,
    starts: Any,
    shortlist: Any,
    thread: int,
    threads: int,
) -> int:
    """List up to ``rooms`` entries for these sorted positions, from tile ``starts[thread]`` on.

    If ``filters`` has any heads, only their contenders are listed. Returns the next free tile.
    """
    first_tile, counts, complete, tiles, positions, lengths, radii, _ = shortlist
    count, size, free, copies = tiles.shape[1], widest * LANES, starts[thread], filters.k + 1
    terms, runs = aligned(tiles, count * size), aligned(tiles, size)
    squares = aligned(tiles, 2 * size)
    outer = aligned(tiles, (count + 1) * 2 * LANES).reshape(count + 1, 2, LANES)
    keys, cuts = np.empty(size, np.float32), np.empty(LANES, np.int32)
    leading, tally = keys.view(np.int32), np.empty((LANES, BUCKETS), np.int64)
    blends = np.zeros(LANES, terms.dtype)
    flat, step_of_term = tiles.reshape(-1), np.uint64(LANES)
    for begin in range(thread * LANES, len(rows), threads * LANES):
        block = rows[begin : begin + LANES]
        distances = fill_lanes(graph, block, count - 1, terms)
        first = graph.start[block[0]]
        step = (graph.stop[block[-1]] - first) * LANES
        fill_runs(graph, first, terms, distances, count, runs)
        for index, row in enumerate(block):  # The longer a row, the more the second bound matters.
            blends[index] = ((graph.stop[row] - graph.start[row]) / 2**16) ** 2
        _measure(terms, distances, count, runs, blends, squares, keys)
        if len(filters.coefficients):
            _only_contenders(terms, step, filters, keys)

        # A counting sort. It takes whole buckets, so that a longer list starts as a shorter does.
        tally[:], cuts[:] = 0, 2**31 - 1
        for at in range(0, step, LANES):
            for index in range(LANES if bits(load(keys, at) > 0) else 0):
                pair = np.uint64(at + index)
                tally[index, np.uint64(leading[pair] >> SHIFT)] += min(int(runs[pair]), copies)
        for index, row in enumerate(block):
            used, bucket = 0, BUCKETS - 1
            while bucket and used + tally[index, bucket] <= rooms[begin + index]:
                tally[index, bucket], used = free * LANES + used, used + tally[index, bucket]
                cuts[index], bucket = bucket << SHIFT, bucket - 1
            first_tile[row], counts[row], complete[row] = free, used, not bucket
            free += (used + LANES - 1) // LANES
            radii[first_tile[row] : free] = 0

        plain, summed, outer[:] = splat(terms, 0), splat(terms, 0), 0
        for at in range(0, step, LANES):
            if not bits(load(keys, at) > 0):
                continue
            left_out = (load(cuts, 0) > load(leading, at)) & (load(keys, at) > 0)
            plain = larger(plain, where(left_out, load(squares, 2 * at), 0))
            summed = larger(summed, where(left_out, load(squares, 2 * at + LANES), 0))
            for term in range(distances[at // LANES], count):
                value, low = where(left_out, load(terms, term * step + at), 0), 2 * term * LANES
                store(outer, low, smaller(load(outer, low), value))
                store(outer, low + LANES, larger(load(outer, low + LANES), value))
            hits = bits(load(leading, at) >= load(cuts, 0))
            while hits:
                index = first_lane(hits)
                hits, bucket = hits & (hits - 1), leading[at + index] >> SHIFT
                for member in range(min(int(runs[at + index]), copies)):
                    entry = tally[index, bucket]
                    tally[index, bucket], tile = entry + 1, np.uint64(entry >> 4)
                    source = np.uint64(at + index)
                    slot = np.uint64((entry & -LANES) * count + (entry & 15))
                    for _ in range(count):
                        flat[slot] = terms[source]
                        slot, source = slot + step_of_term, source + np.uint64(step)
                    positions[np.uint64(entry)] = first + at // LANES + member
                    lengths[np.uint64(entry)] = 0 if member else runs[at + index]
                    radii[tile, 0] = max(radii[tile, 0], squares[2 * at + index])
                    radii[tile, 1] = max(radii[tile, 1], squares[2 * at + LANES + index])
        store(outer, 2 * count * LANES, plain)
        store(outer, (2 * count + 1) * LANES, summed)
        for index, row in enumerate(block):
            _bound(row, index, outer, shortlist)
    return int(free)
