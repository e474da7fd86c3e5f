"""What makes most of a pass with a threshold needless: each block's largest columns, and bounds.

A block's *entries* are its columns by falling radius (see ``shortlist``), a column's radius being
the largest in its sixteen lanes. A pass stops at the entry from which no ψ can exceed the
threshold. If the list runs out before that, the block's terms are made again.
"""

from typing import Any, NamedTuple

import numpy as np

from gnan_lib.kernels import jit
from gnan_lib.kernels.basis import aligned, fill_lanes
from gnan_lib.kernels.shortlist import BUCKETS, SHIFT, squared_radii
from gnan_lib.kernels.simd import LANES, ascending, lane, load, store

POSITION, NEAREST, OFFSET = range(3)
"""An entry's fields. Term i lies at ``OFFSET + i * step``, but only from ``NEAREST`` on: those
before it are zero."""
UNLISTED = -1


class Columns(NamedTuple):
    """Block b has the rows ``rows[16 b : 16 b + 16]``, and ``counts[b]`` entries.

    Attributes:
        firsts: Where each block's entries start.
        radii: For an entry, the two largest from it on. One more follows a block's last entry, for
            the columns that were left out.
        places: Where each block's terms start. Their step is one vector.
    """

    rows: np.ndarray
    firsts: np.ndarray
    counts: np.ndarray
    entries: np.ndarray
    radii: np.ndarray
    places: np.ndarray
    terms: np.ndarray


@jit.serial
def every_column(first: int, distances: Any, count: int, entries: Any) -> int:
    """Write an entry for each of a block's columns that is within reach; return their number."""
    found = 0
    for column, nearest in enumerate(distances):
        entries[found, POSITION] = first + column
        entries[found, NEAREST], entries[found, OFFSET] = nearest, column * LANES
        found += nearest < count
    return found


@jit.serial
def fill(graph: Any, columns: Any, count: int, widest: int, thread: int, threads: int) -> None:
    """List as many entries as each block has room for."""
    rows, firsts, counts, entries, radii, places, kept = columns
    terms, found = aligned(kept, count * widest * LANES), np.empty((widest, 3), np.int32)
    sizes, keys = np.empty((widest, 2), kept.dtype), np.empty(widest, np.float32)
    leading, ranked = keys.view(np.int32), np.empty(widest, np.int32)
    scales = 1 / np.arange(0.0, count).astype(kept.dtype)
    for block in range(thread, len(counts), threads):
        own = rows[block * LANES : (block + 1) * LANES]
        distances = fill_lanes(graph, own, count - 1, terms)
        length = every_column(graph.start[own[0]], distances, count, found)
        step = len(distances) * LANES
        tally = np.zeros(BUCKETS + 1, np.int64)
        for entry in range(length):
            nearest = found[entry, NEAREST]
            for which, squares in enumerate(
                squared_radii(terms, found[entry, OFFSET], step, nearest, scales)
            ):
                largest = lane(ascending(squares), LANES - 1)  # It may have underflowed.
                sizes[entry, which] = np.inf if nearest < 2 else np.sqrt(largest) + 1e-18
            keys[entry] = sizes[entry, 0] ** 2 + (0.3 * sizes[entry, 1]) ** 2
            tally[BUCKETS - (leading[entry] >> SHIFT)] += 1
        tally = tally.cumsum()  # A counting sort, by leading bits.
        for entry in range(length):
            bucket = BUCKETS - 1 - (leading[entry] >> SHIFT)
            ranked[tally[bucket]], tally[bucket] = entry, tally[bucket] + 1

        first, free, listed = firsts[block], places[block], 0
        for entry in ranked[: min(length, firsts[block + 1] - first - 1)]:
            position, nearest, offset = found[entry]
            if free + (count - nearest) * LANES > places[block + 1]:
                break
            entries[first + listed, POSITION], entries[first + listed, NEAREST] = position, nearest
            entries[first + listed, OFFSET] = free - places[block] - nearest * LANES
            for term in range(nearest, count):
                store(kept, free, load(terms, offset + term * step))
                free += LANES
            listed += 1
        counts[block] = listed
        for which in range(2):
            most = radii[first + listed, which] = -np.inf
            for rank in range(length - 1, -1, -1):
                most = max(most, sizes[ranked[rank], which])
                radii[first + min(rank, listed), which] = most


@jit.lean
def needed(columns: Any, block: int, reaches: Any, threshold: float) -> int:
    """How many entries hold all that can pass for these heads, or ``UNLISTED``."""
    first, radii, length = columns.firsts[block], columns.radii, 0
    for head in range(len(reaches)):
        while not (
            radii[first + length, 0] * reaches[head, 0] <= threshold
            or radii[first + length, 1] * reaches[head, 1] <= threshold
        ):
            length += 1
            if length > columns.counts[block]:
                return UNLISTED
    return length
