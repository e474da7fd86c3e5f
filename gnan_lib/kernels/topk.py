"""Exact top-k selection from a shortlist, its softmax, and the gradient of the coefficients.

A row's places are in the order of its shortlist. Those that a node has alone come first, then any
that tied runs share, and then spare ones, which have no weight.
"""

from typing import Any, NamedTuple

import numpy as np

from gnan_lib.kernels import jit
from gnan_lib.kernels.basis import aligned, wavelet
from gnan_lib.kernels.shortlist import box_ceiling, lowest_tie, slack
from gnan_lib.kernels.simd import (
    LANES,
    ascending,
    bits,
    exp,
    falling,
    first_lane,
    fma,
    lane,
    larger,
    load,
    pick,
    prefetch,
    rising,
    smaller,
    splat,
    store,
    total,
    where,
)

HEAD, NODE, ENTRY, FIRST, LENGTH = range(5)
"""The columns of the table of tied runs. A group's rows are consecutive."""
_SHARE = 128
"""Consecutive rows that one thread takes."""
_AHEAD = 4


class Places(NamedTuple):
    """Arrays of ``[heads, N, k rounded up to LANES]``, by node.

    Attributes:
        weights: The softmax of ψ.
        positions: Who has the place, or −1 if it is shared or spare.
        entries: Where its terms are in the shortlist, or −1.
    """

    weights: np.ndarray
    positions: np.ndarray
    entries: np.ndarray


@jit.serial
def _longer(ties: Any, used: int, more: int) -> Any:
    longer = np.empty((2 * (used + more), 5), np.int32)
    for row in range(used):
        for column in range(5):
            longer[row, column] = ties[row, column]
    return longer


@jit.lean
def _fetch(terms: Any, tile: int, count: int) -> None:
    for term in range(count):
        prefetch(terms, (tile * count + term) * LANES)


@jit.serial
def scan(
    node_at: Any, rows: Any, shortlist: Any, filters: Any, out: Any, thread: int, threads: int
) -> Any:
    """Fill these positions' places. Returns the tied runs, and the rows that need a longer list.

    A head's scan stops once nothing that is left can reach or tie with its k-th value.
    """
    first_tile, counts, complete, tiles, positions, lengths, radii, boxes = shortlist
    coefficients, reaches, zeros, relative, k = filters
    (heads, count), terms = coefficients.shape, tiles.reshape(-1)
    (out_weights, out_positions, out_entries), room = out, out.weights.shape[2]
    longest, lanes = (counts.max() // LANES + 5) * LANES, np.arange(LANES).astype(np.int32)
    scores, found = aligned(terms, longest * heads), np.empty(longest, np.uint32)
    leaders, floors = (
        aligned(terms, heads * room).reshape(heads, room),
        np.empty(heads, terms.dtype),
    )
    depths, values = np.empty(heads, np.int64), np.empty((heads, room), terms.dtype)
    owners, entries = np.empty((heads, room), np.int32), np.empty((heads, room), np.int32)
    lids = np.empty(heads, terms.dtype)
    ties, unsure = np.empty((0, 5), np.int32), np.empty(len(rows), np.int64)
    used = doubted = np.int64(0)
    nothing, nobody, margin = splat(terms, -np.inf), splat(lanes, -1), terms.dtype.type(1e-4)
    for index in range(len(rows)):
        if index // _SHARE % threads != thread:
            continue
        row, later = rows[index], first_tile[rows[min(index + 1, len(rows) - 1)]]
        node, base, listed = node_at[row], first_tile[row], counts[row]
        prefetch(radii, 2 * later)
        for at in range(0, heads * room, LANES):
            store(leaders, at, nothing)
            store(values, at, nothing)
            store(owners, at, nobody)
            store(entries, at, nobody)
        for head in range(heads):
            floors[head], depths[head], lids[head] = -np.inf, 0, np.inf

        tile, checkpoint, scanning = 0, 0, True
        plain = summed = terms.dtype.type(np.inf)
        while scanning:
            scanning, left = False, listed - tile * LANES
            # Rows lie far apart in memory, so each fetches the start of the next.
            if tile < _AHEAD:
                _fetch(terms, later + tile, count)
                prefetch(positions, (later + tile) * LANES)
            if tile > 1:
                _fetch(terms, base + tile + _AHEAD - 2, count)
                prefetch(positions, (base + tile + _AHEAD - 2) * LANES)
            boxed = len(boxes) and (tile == 4 << checkpoint or (left <= 0 < tile))
            present = splat(lanes, min(left, LANES)) > load(lanes, 0)
            for head in range(heads):
                ceiling = plain * reaches[head, 0]
                ceiling = min(ceiling, summed * reaches[head, 1] + margin * ceiling, lids[head])
                if not ceiling >= floors[head]:
                    continue
                if boxed:
                    lids[head] = box_ceiling(boxes, row, checkpoint, coefficients, head)
                    if floors[head] > lids[head]:
                        continue
                scanning = True
                if left <= 0:
                    break
                value = wavelet(terms, (base + tile) * count * LANES, LANES, coefficients, head)
                contends = present & (value >= floors[head])
                value = where(contends, value, -np.inf)
                store(scores, (tile * heads + head) * LANES, value)
                if bits(contends):
                    value, end = ascending(value), (head + 1) * room
                    for at in range(head * room, end, LANES):  # A bitonic merge.
                        leader = load(leaders, at)
                        store(leaders, at, falling(larger(leader, value)))
                        if at + LANES < end:
                            value = rising(smaller(leader, value))
                    floors[head] = lowest_tie(
                        leaders[head, np.uint64(k - 1)], relative, zeros[head]
                    )
                    depths[head] = tile + 1
            if left <= 0:
                break
            plain, summed = radii[np.uint64(base + tile), 0], radii[np.uint64(base + tile), 1]
            tile, checkpoint = tile + 1, checkpoint + (tile == 4 << checkpoint)
        if scanning and not complete[row]:
            unsure[doubted], doubted = row, doubted + 1
            continue

        for head in range(heads):
            last = k - 1
            while last and leaders[head, np.uint64(last)] == -np.inf:
                last -= 1
            edge, size = leaders[head, np.uint64(last)], 0
            lowest = lowest_tie(edge, relative, zeros[head])
            for tile in range(0, depths[head], 4):  # Four at once make the loops predictable.
                hits = 0
                for step in range(4):
                    value = load(scores, ((tile + step) * heads + head) * LANES)
                    hits |= bits(value >= lowest) * (tile + step < depths[head]) << (step * LANES)
                while hits:
                    found[np.uint64(size)] = tile * LANES + first_lane(hits)
                    hits, size = hits & (hits - 1), size + 1
            highest = edge + slack(edge, relative, zeros[head]) if size > k else -np.inf
            if size > k and used + size > len(ties):
                ties = _longer(ties, used, size)
            alone = 0
            for contender in range(size):
                nth = np.int64(found[contender])
                score = scores[np.uint64(((nth >> 4) * heads + head) * LANES + (nth & 15))]
                entry, place = np.uint64(base * LANES + nth), np.uint64(alone)
                if score > highest:
                    values[head, place], entries[head, place] = score, entry
                    owners[head, place], alone = positions[entry], alone + 1
                elif lengths[entry]:
                    tie = np.uint64(used)
                    ties[tie, HEAD], ties[tie, NODE], ties[tie, ENTRY] = head, node, entry
                    ties[tie, FIRST], ties[tie, LENGTH] = positions[entry], lengths[entry]
                    used += 1
            for shared in range(alone, k if size > k else 0):
                values[head, shared] = edge
            if not size:  # The node attends to itself.
                values[head, 0], leaders[head, 0], owners[head, 0] = 0, 0, row

        for head in range(heads):
            mass, top, home = splat(terms, 0), leaders[head, 0], (head * len(node_at) + node) * room
            for at in range(head * room, (head + 1) * room, LANES):
                weight = where(load(values, at) > -np.inf, exp(load(values, at) - top), 0)
                store(values, at, weight)
                mass = mass + weight
            scale = np.nan if np.isnan(zeros[head]) else 1 / total(mass)
            for at in range(0, room, LANES):
                store(out_weights, home + at, load(values, head * room + at) * scale)
                store(out_positions, home + at, load(owners, head * room + at))
                store(out_entries, home + at, load(entries, head * room + at))
    return ties[:used], unsure[:doubted]


@jit.lean
def _add(terms: Any, entry: Any, pull: Any, head: int, sums: Any) -> None:
    """Add each lane's terms, times its pull, to that lane of ``[heads, order + 1, LANES]``."""
    count, left, tile = terms.shape[1], bits(entry >= 0), entry & -LANES
    while left:
        first = np.int64(lane(tile, first_lane(left)))
        here = tile == first
        left &= ~bits(here)
        for term in range(count):
            chosen = where(here, pick(load(terms, first * count + term * LANES), entry), 0)
            slot = (head * count + term) * LANES
            store(sums, slot, fma(chosen, pull, load(sums, slot)))


@jit.serial
def backward(choice: Any, sources: Any, grad: Any, thread: int, threads: int) -> Any:
    """From the weights' gradient to this share's part of the coefficients'.

    Each place keeps its own lane, so the sums do not depend on where the lists lie.

    Args:
        choice: One layer's weights, positions and entries; the span of each head and node's group
            in the table of ties; and that table.
        sources: The lasting list's terms, the temporary one's, and which nodes used the latter.
    """
    (weights, positions, entries, spans, ties), (lasting, temporary, spilled) = choice, sources
    (heads, nodes, room), count = weights.shape, lasting.shape[1]
    sums, recent = np.zeros((heads, count)), aligned(weights, heads * count * LANES)
    tied, lengths = np.empty(LANES, np.int32), np.zeros(LANES, weights.dtype)
    stop, recent[:] = nodes * (thread + 1) // threads, 0
    for node in range(nodes * thread // threads, stop):
        terms = temporary if spilled[node] else lasting
        later = min(node + 1, nodes - 1)
        for head in range(0, heads, 8):  # Heads tend to choose alike.
            entry = load(entries, (head * nodes + later) * room)
            left, tile = bits(entry >= 0), entry & -LANES
            while left:
                first = lane(tile, first_lane(left))
                left &= ~bits(tile == first)
                _fetch(lasting, first >> 4, count)
        for head in range(heads):
            home = (head * nodes + node) * room
            products = shared = splat(weights, 0)
            for at in range(home, home + room, LANES):
                products = fma(load(weights, at), load(grad, at), products)
            average = total(products)
            for at in range(home, home + room, LANES):
                pull = load(weights, at) * (load(grad, at) - average)
                shared = shared + where(load(positions, at) == -1, pull, 0)
                _add(terms, load(entries, at), pull, head, recent)
            begin, end, members = spans[head, node, 0], spans[head, node, 1], 0
            for tie in range(begin, end):
                members += ties[np.uint64(tie), LENGTH]
            for first in range(begin, end, LANES):
                store(tied, 0, splat(tied, -1))
                for index in range(min(end - first, LANES)):
                    run = np.uint64(first + index)
                    tied[index], lengths[index] = ties[run, ENTRY], ties[run, LENGTH]
                pull = load(lengths, 0) * (total(shared) / members)
                _add(terms, load(tied, 0), pull, head, recent)
        if node % 64 == 63 or node == stop - 1:  # Long sums are taken in float64.
            for head in range(heads):
                for term in range(count):
                    sums[head, term] += total(load(recent, (head * count + term) * LANES))
            recent[:] = 0
    return sums


@jit.serial
def find_groups(ties: Any, spans: Any) -> None:
    """Fill ``[heads, N, 2]`` with where each group starts and stops in the table, or with zeros."""
    spans[:] = 0
    for tie in range(len(ties)):
        head, node = np.uint64(ties[tie, HEAD]), np.uint64(ties[tie, NODE])
        spans[head, node, 0] = spans[head, node, 0] if spans[head, node, 1] else tie
        spans[head, node, 1] = tie + 1
