"""``SelfAttentionPooling`` on one batch in float32: each pass over its nodes or edges, fused."""

import numpy as np

from gnan_lib.kernels.graph_arrays import Array
from gnan_lib.kernels.graph_ties import SLACK, borrowing
from gnan_lib.kernels.jit import serial
from gnan_lib.kernels.simd import LANES, absolute, fma, load, splat, total

ZERO, ONE = np.float32(0), np.float32(1)
SOFTMAX_ROUNDING = 1e-4
"""Attention that sums to 1 within this has been through no dropout."""


@borrowing
def is_plain(index: Array, edges: Array, alpha: Array, payer: int, paid: Array) -> bool:
    """Whether ``index`` is ``edges``, then a loop a node or nothing, and every node pays out 1.

    Args:
        payer: The row of ``index`` that pays.
        paid: Zeros, ``[N]``.
    """
    given = edges.shape[1]
    if len(alpha) != given and len(alpha) != given + len(paid):
        return False
    differs = 0
    for side in range(2):
        for e in range(given):
            differs |= index[side, e] ^ edges[side, e]
        for e in range(given, len(alpha)):
            differs |= index[side, e] ^ (e - given)
    if differs:
        return False
    for e in range(len(alpha)):
        paid[np.uintp(index[payer, e])] += alpha[e]
    for v in range(len(paid)):
        differs |= not abs(paid[v] - ONE) < SOFTMAX_ROUNDING
    return not differs


@borrowing
def add_scores(receiver: Array, alpha: Array, projection: Array, score: Array, keys: Array) -> None:
    """Fill the zeros of ``score``; and ``keys``, to sort by falling score, then by node."""
    for e in range(len(alpha)):
        score[np.uintp(receiver[e])] += alpha[e]
    for v in range(len(score)):
        score[v] += projection[v]
        bits = np.float32(np.inf if np.isnan(score[v]) else score[v]).view(np.int32)
        keys[v] = (~np.int64(bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32) | v


@borrowing
def _dot(a: Array, i: int, b: Array, j: int, signed: bool) -> np.float32:
    """Row i of ``a`` times row j of ``b``; or the sum of that product's terms without signs."""
    width, sums, rest = a.shape[1], splat(a, ZERO), ZERO
    for c in range(0, width - LANES + 1, LANES):
        left, right = load(a, i * width + c), load(b, j * width + c)
        sums = fma(left, right, sums) if signed else fma(absolute(left), absolute(right), sums)
    for c in range(width - width % LANES, width):
        rest += a[i, c] * b[j, c] if signed else abs(a[i, c] * b[j, c])
    return total(sums) + rest


@borrowing
def _slack(score: Array, x: Array, direction: Array, v: int) -> np.float32:
    slack = SLACK * (abs(score[v]) + _dot(x, v, direction, np.int64(0), np.bool_(False)))
    return slack if np.isfinite(slack) else ZERO


@borrowing
def rank(
    keys: Array,
    batch: Array,
    cuts: Array,
    score: Array,
    x: Array,
    direction: Array,
    order: Array,
    slack: Array,
    tied: Array,
) -> None:
    """Deal the sorted ``keys`` into ``order`` by graph, and mark the graphs that tie at the cut.

    Args:
        cuts: Each graph's first place in ``order``, its nodes, and how many stay, ``[G, 3]``.
        direction: Of the projection, ``[1, C]``.
        slack: Filled for the nodes of the ``tied`` graphs.
    """
    for key in keys:
        graph = batch[key & 0xFFFFFFFF]
        order[cuts[graph, 0]] = key & 0xFFFFFFFF
        cuts[graph, 0] += 1
    for graph in range(len(cuts)):
        cuts[graph, 0] -= cuts[graph, 1]
        first, n, keep = cuts[graph, 0], cuts[graph, 1], cuts[graph, 2]
        if keep < n:
            last, following = order[first + keep - 1], order[first + keep]
            tied[graph] = score[following] >= score[last] - _slack(score, x, direction, last)
        for p in range(first, first + n * tied[graph]):
            slack[order[p]] = _slack(score, x, direction, order[p])


@borrowing
def renumber(
    order: Array, cuts: Array, edges: Array, kept: Array, number: Array, stays: Array
) -> int:
    """List the nodes and edges that stay, and return the edges' count. A dropped node is -1."""
    count = 0
    for graph in range(len(cuts)):
        for p in range(cuts[graph, 1]):
            v = order[cuts[graph, 0] + p]
            number[v] = -1
            if p < cuts[graph, 2]:
                kept[count], number[v], count = v, count, count + 1
    count = 0
    for e in range(edges.shape[1]):
        stays[count] = e
        count += (number[np.uintp(edges[0, e])] | number[np.uintp(edges[1, e])]) >= 0
    return count


@borrowing
def gather(
    x: Array, gate: Array, edges: Array, number: Array, stays: Array, pooled: Array, ends: Array
) -> None:
    """The kept nodes' gated features, and the new numbers of the kept edges' ends."""
    for v in range(len(x)):
        if number[v] >= 0:
            row, out, factor = x[v], pooled[number[v]], gate[number[v]]
            for c in range(len(row)):
                out[c] = row[c] * factor
    for side in range(2):
        for e in range(len(stays)):
            ends[side, e] = number[np.uintp(edges[side, np.uintp(stays[e])])]


@serial
def backward(
    x: Array,
    direction: Array,
    length: float,
    receiver: Array,
    gate: Array,
    number: Array,
    d_pooled: Array,
    d_gate: Array,
    d_x: Array,
    d_weight: Array,
    d_alpha: Array,
) -> None:
    """Fill the last three in one pass over the features. The weight is ``length · direction``."""
    d_score, d_direction = np.zeros(len(x), np.float32), np.zeros(len(direction))
    for v in range(len(x)):
        r, row, out = number[v], x[v], d_x[v]
        if r < 0:
            for c in range(len(row)):
                out[c] = ZERO
            continue
        given, factor = d_pooled[r], gate[r]
        d = (d_gate[r] + _dot(x, v, d_pooled, r, np.bool_(True))) * (ONE - factor * factor)
        d_score[v] = d
        for c in range(len(row)):
            out[c] = given[c] * factor + d * direction[c]
        for c in range(len(row)):
            d_direction[c] += d * row[c]
    along = 0.0
    for c in range(len(direction)):
        along += d_direction[c] * direction[c]
    for c in range(len(direction)):
        d_weight[c] = (d_direction[c] - along * direction[c]) / length
    for e in range(len(receiver)):
        d_alpha[e] = d_score[np.uintp(receiver[e])]
