"""``candidates=M``: a fixed set of nodes for each node to choose from, found in linear time.

A node's neighbourhood grows greedily: the next member is the node that a damped random walk from
the source, confined to the members so far, reaches most. Nodes that it reaches equally, and whose
surroundings look alike, join together or not at all, so that their numbers never decide. The
recurrence then runs on the members alone, with the whole graph's degrees. That ignores walks that
leave the neighbourhood, so ψ is exact when M covers the component and approximate otherwise.
"""

from typing import Any

import numpy as np

from gnan_lib.kernels import jit
from gnan_lib.kernels.simd import LANES

DAMPING = 0.5
_REFUSED = -(2.0**40)


@jit.inlined
def _push(keys: Any, items: Any, size: int, key: int, item: int) -> None:
    """Add to a heap of ``size`` entries, greatest first."""
    while size and keys[(size - 1) >> 1] < key:
        keys[size], items[size] = keys[(size - 1) >> 1], items[(size - 1) >> 1]
        size = (size - 1) >> 1
    keys[size], items[size] = key, item


@jit.inlined
def _pop(keys: Any, items: Any, size: int) -> Any:
    """Take the greatest from a heap that has ``size`` entries afterwards."""
    top, hole = items[0], 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        child += child + 1 < size and keys[child + 1] > keys[child]
        if keys[child] <= keys[size]:
            break
        keys[hole], items[hole], hole = keys[child], items[child], child
    keys[hole], items[hole] = keys[size], items[size]
    return top


@jit.inlined
def _first_from(columns: Any, begin: int, end: int, position: int) -> int:
    """Where ``position`` is, or would go, among these sorted columns."""
    while begin < end:
        middle = (begin + end) >> 1
        begin, end = (middle + 1, end) if columns[middle] < position else (begin, middle)
    return begin


@jit.serial
def _grow(graph: Any, source: int, state: Any, members: Any, heap: Any, touched: Any) -> Any:
    """Fill ``members``. Returns their number, and that of the positions whose state was touched.

    A position's state is its reach while it waits, and −(1 + its place) once it is a member.
    """
    offsets, columns, weights, alike = graph.offsets, graph.columns, graph.weights, graph.alike
    (keys, items), limit = heap, len(members)
    keys[0], items[0], touched[0], state[source] = 0, source, source, 1
    waiting, seen, size = 1, 1, 0
    while waiting and size < limit:
        key, joined = keys[0], size
        while waiting and keys[0] == key:
            waiting -= 1
            position = _pop(keys, items, waiting)
            if state[position] > 0:  # Otherwise the entry is stale.
                reach, state[position] = state[position], -1 - joined
                members[min(joined, limit - 1)], touched[seen + joined - size] = position, position
                joined += 1
        if joined > limit:
            for index in range(joined - size):
                state[touched[seen + index]] = _REFUSED
            continue
        for member in members[size:joined]:
            # Columns ascend by degree, so a hub offers only the neighbours that it weighs most.
            edge, end, left = offsets[member], offsets[member + 1], limit
            while edge < end and left > 0:
                stop = end
                if end - edge > left:
                    stop = _first_from(columns, edge, end, alike[columns[edge]])
                for offered in range(edge, stop if stop - edge <= left else edge):
                    other = columns[offered]
                    if state[other] >= 0:
                        touched[seen], seen = other, seen + 1
                        state[other] += max(-DAMPING * reach * weights[offered], 1e-30)
                        # The reach's leading bits, which order as it does; then the lower degree.
                        leading = np.float32(state[other]).view(np.int32)
                        _push(keys, items, waiting, (np.int64(leading) << 32) - alike[other], other)
                        waiting += 1
                edge, left = stop, left - (stop - edge if stop - edge <= left else 1)
        size = joined
    return size, seen


@jit.serial
def expand(graph: Any, limit: int, shortlist: Any, thread: int, threads: int) -> None:
    """Fill each row's shortlist with up to ``limit`` candidates and their terms."""
    offsets, columns, weights = graph.offsets, graph.columns, graph.weights
    first_tile, counts, _, tiles, positions, _, _, _ = shortlist
    count, room = tiles.shape[1], limit * limit + 1
    state, heap = np.zeros(len(graph.nodes)), (np.empty(room, np.int64), np.empty(room, np.int64))
    touched, members = np.empty(2 * room, np.int64), np.empty(limit, np.int64)
    ends, links, terms = np.empty((2, room), np.uint32), np.empty(room), np.empty((count, limit))
    for source in range(thread, len(graph.nodes), threads):
        size, seen = _grow(graph, source, state, members, heap, touched)
        edges = 0
        for place in range(size):
            begin, end = offsets[members[place]], offsets[members[place] + 1]
            for index in range(min(end - begin, 4 * place)):
                edge = begin + index
                if end - begin > 4 * place:  # A hub looks the earlier members up instead.
                    if index >= place:
                        break
                    edge = _first_from(columns, begin, end, members[index])
                    if edge == end or columns[edge] != members[index]:
                        continue
                if 0 > state[columns[edge]] >= -place:
                    ends[0, edges], ends[1, edges] = place, -1 - state[columns[edge]]
                    links[edges], edges = weights[edge], edges + 1
        for index in range(seen):
            state[touched[index]] = 0

        terms[:] = 0
        terms[0, 0] = 1
        for term in range(1, count):
            for edge in range(edges):
                one, two = ends[0, edge], ends[1, edge]
                terms[term, one] += links[edge] * terms[term - 1, two]
                terms[term, two] += links[edge] * terms[term - 1, one]
            for place in range(size if term > 1 else 0):
                terms[term, place] = 2 * terms[term, place] - terms[term - 2, place]
        listed = 0
        for place in range(size):
            if terms[:, place].any():  # Within `order` hops.
                for term in range(count):
                    tile = first_tile[source] + listed // LANES
                    tiles[tile, term, listed % LANES] = terms[term, place]
                positions[first_tile[source] * LANES + listed] = members[place]
                listed += 1
        counts[source] = listed
