"""``GraphClassifier`` forward and backward in Numba, one graph at a time.

A graph's loss depends on no other graph, so its backward pass can follow its forward pass at once,
while every activation is still in cache. Nothing is collated or allocated. All kernels share this
file because Numba's disk cache notices changes only in the file of the function called.
"""

from typing import Any

import numpy as np
from numba import njit

from gnan_lib.nn.graph_buffers import TILE, Array, Block, Dense, Network, Rows, Scratch, Tape
from gnan_lib.nn.graph_lanes import (
    HALF,
    LANES,
    dot,
    load,
    load_half,
    store,
    where_above,
    zeros,
    zeros_half,
)

# Nothing is allocated, so reference counting (``_nrt``) would be pure overhead.
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
kernel = njit(**_OPTIONS)

ZERO, ONE = np.float32(0), np.float32(1)
NEGATIVE_SLOPE = np.float32(0.2)
PROJECTION, ATTENTION, ITERATED, UNIFORM, CONVOLUTION, RANDOM = range(6)


@kernel
def _multiply(a: Array, rows: int, depth: int, b: Array, out: Array, transpose: bool) -> None:
    """``out = a @ b``, or ``out += a.T @ b``; ``rows`` of ``out`` is rounded up to the tile."""
    down, across = (1, LANES) if transpose else (LANES, 1)
    flat = a.flat
    for half in range(2):
        for i in range(0, rows, TILE):
            at = 2 * i + half
            c0 = c1 = c2 = c3 = zeros_half()
            if transpose:
                c0, c1 = load_half(out, at), load_half(out, at + 2)
                c2, c3 = load_half(out, at + 4), load_half(out, at + 6)
            for k in range(depth):
                row, first = load_half(b, 2 * k + half), i * down + k * across
                c0 += flat[np.uintp(first)] * row
                c1 += flat[np.uintp(first + down)] * row
                c2 += flat[np.uintp(first + 2 * down)] * row
                c3 += flat[np.uintp(first + 3 * down)] * row
            store(out, at, c0)
            store(out, at + 2, c1)
            store(out, at + 4, c2)
            store(out, at + 6, c3)


@kernel
def _attend(n: int, block: Block, tape: Tape, work: Scratch) -> None:
    """GAT's softmax and aggregation, then ReLU."""
    pointer, column, alpha, h = tape.pointer, tape.column, tape.alpha, tape.projected
    as_source, as_target = work.numbers[0], work.numbers[1]
    for i in range(n):
        as_source[i] = dot(load(h, i), load(block.source, 0))
        as_target[i] = dot(load(h, i), load(block.target, 0))
    for i in range(n):
        top = np.float32(-np.inf)
        for e in range(pointer[i], pointer[i + 1]):
            logit = as_source[column[e]] + as_target[i]
            tape.slope[e] = ONE if logit > 0 else NEGATIVE_SLOPE
            alpha[e] = logit * tape.slope[e]
            top = max(top, alpha[e])
        for e in range(pointer[i], pointer[i + 1]):
            alpha[e] -= top
    for e in range(pointer[n]):
        alpha[e] = np.exp(alpha[e])
    for i in range(n):
        total = ZERO
        for e in range(pointer[i], pointer[i + 1]):
            total += alpha[e]
        y = load(block.bias, 0)
        for e in range(pointer[i], pointer[i + 1]):
            alpha[e] /= total
            y += alpha[e] * load(h, column[e])
        store(tape.hidden, i, where_above(zeros(), y, zeros(), y))


@kernel
def _scale(kind: int, block: Block) -> np.float32:
    scorer = load(block.scorer, 0)
    return ONE if kind in (CONVOLUTION, RANDOM) else ONE / np.sqrt(dot(scorer, scorer))


@kernel
def _normalised(pointer: Array, i: int, j: int) -> np.float32:
    degrees = np.float32(pointer[i + 1] - pointer[i]) * np.float32(pointer[j + 1] - pointer[j])
    return ONE / np.sqrt(degrees)


@kernel
def _score(kind: int, n: int, block: Block, tape: Tape, score: Array, z: Array) -> None:
    pointer, column, received = tape.pointer, tape.column, tape.received
    direction = _scale(kind, block) * load(block.scorer, 0)
    for i in range(n):
        z[i] = dot(load(tape.hidden, i), direction)
        score[i] = block.offset[0] + (ZERO if kind == CONVOLUTION else z[i])
        received[i] = ZERO if kind == ITERATED else ONE
    if kind == ITERATED:
        for e in range(pointer[n]):
            received[column[e]] += tape.alpha[e]
    if kind == PROJECTION:
        return
    for i in range(n):
        for e in range(pointer[i], pointer[i + 1]):
            j = column[e]
            if kind == CONVOLUTION:
                score[i] += _normalised(pointer, i, j) * z[j]
            elif kind == UNIFORM:
                score[j] += ONE / np.float32(pointer[i + 1] - pointer[i])
            else:
                score[j] += received[i] * tape.alpha[e]


@kernel
def _select(n: int, k: int, score: Array, gated: bool, tape: Tape, work: Scratch) -> None:
    """Keep and gate the best k nodes, and add their maximum and mean to the readout."""
    for i in range(n):
        if np.isnan(score[i]):  # ranks must stay a permutation, even in a run that diverged
            score[i] = np.inf
    # Counting vectorises and has no branch to mispredict: it beats a sort up to thousands of nodes.
    for i in range(n):
        rank, own = np.int32(0), score[i]
        for j in range(n):
            rank = np.int32(
                rank + ((score[j] > own) | ((score[j] == own) & (np.int32(j) < np.int32(i))))
            )
        work.rank[i], tape.kept[rank] = rank, i
    for r in range(k):
        tape.gate[r] = np.tanh(score[tape.kept[r]]) if gated else ONE
    total, top = zeros(), tape.gate[0] * load(tape.hidden, tape.kept[0])
    for r in range(k):
        x = tape.gate[r] * load(tape.hidden, tape.kept[r])
        store(tape.pooled, r, x)
        total, top = total + x, where_above(x, top, x, top)
    readout = work.head[0, 0]
    store(tape.maximum, 0, top)
    store(readout, 0, load(readout, 0) + top)
    store(readout, 1, load(readout, 1) + (ONE / np.float32(k)) * total)


@kernel
def _coarsen(k: int, rank: Array, tape: Tape, after: Tape) -> None:
    count = 0
    for r in range(k):
        i = tape.kept[r]
        for e in range(tape.pointer[i], tape.pointer[i + 1]):
            after.column[count] = rank[tape.column[e]]
            count += rank[tape.column[e]] < k
        after.pointer[r + 1] = count


@kernel
def _select_backward(n: int, k: int, gated: bool, tape: Tape, work: Scratch) -> None:
    d_pooled, d_hidden, d_score = work.rows[0], work.rows[1], work.numbers[0]
    d_mean = (ONE / np.float32(k)) * load(work.head[1, 0], 1)
    d_top = load(work.head[1, 0], 0)
    for r in range(k):
        i, gate = tape.kept[r], tape.gate[r]
        # The first node to reach a channel's maximum takes all of its gradient.
        taken = where_above(load(tape.maximum, 0), load(tape.pooled, r), zeros(), d_top)
        d_top = d_top - taken
        d = load(d_pooled, r) + d_mean + taken
        d_score[i] = dot(d, load(tape.hidden, i)) * (ONE - gate * gate) if gated else ZERO
        store(d_hidden, i, gate * d)
    for r in range(k, n):
        d_score[tape.kept[r]] = ZERO
        store(d_hidden, tape.kept[r], zeros())


@kernel
def _score_backward(
    kind: int, n: int, block: Block, grad: Block, tape: Tape, work: Scratch
) -> None:
    """Finish the gradient of ``hidden``, through its ReLU, and start that of the attention."""
    pointer, column, d_hidden, d_alpha = tape.pointer, tape.column, work.rows[1], work.edges
    d_score, d_z, d_received = work.numbers[0], work.numbers[1], work.numbers[2]
    for i in range(n):
        d_z[i] = ZERO if kind == CONVOLUTION else d_score[i]
    attends = ONE if kind in (ATTENTION, ITERATED) else ZERO
    for e in range(pointer[n]):
        d_alpha[e] = attends * d_score[column[e]]
    if kind == CONVOLUTION:
        for i in range(n):
            grad.offset[0] += d_score[i]
            for e in range(pointer[i], pointer[i + 1]):
                d_z[column[e]] += _normalised(pointer, i, column[e]) * d_score[i]
    if kind == ITERATED:
        for i in range(n):
            d_received[i] = ZERO
            for e in range(pointer[i], pointer[i + 1]):
                d_received[i] += tape.alpha[e] * d_alpha[e]
                d_alpha[e] *= tape.received[i]
        for e in range(pointer[n]):
            d_alpha[e] += d_received[column[e]]
    scale = _scale(kind, block)
    direction, d_direction = scale * load(block.scorer, 0), zeros()
    for i in range(n):
        y = load(tape.hidden, i)
        d_direction += d_z[i] * y
        store(d_hidden, i, where_above(y, zeros(), load(d_hidden, i) + d_z[i] * direction, zeros()))
    if kind != CONVOLUTION:
        d_direction = scale * (d_direction - dot(direction, d_direction) * direction)
    store(grad.scorer, 0, load(grad.scorer, 0) + d_direction)


@kernel
def _attend_backward(n: int, block: Block, grad: Block, tape: Tape, work: Scratch) -> None:
    pointer, column, alpha, h = tape.pointer, tape.column, tape.alpha, tape.projected
    d_hidden, d_h, d_alpha = work.rows[1], work.rows[2], work.edges
    d_source, d_target = work.numbers[0], work.numbers[1]
    d_bias = load(grad.bias, 0)
    for i in range(n):
        store(d_h, i, zeros())
        d_source[i] = ZERO
    for i in range(n):
        d, mean, d_own = load(d_hidden, i), ZERO, ZERO
        d_bias += d
        for e in range(pointer[i], pointer[i + 1]):
            j = column[e]
            d_alpha[e] += dot(d, load(h, j))
            mean += alpha[e] * d_alpha[e]
            store(d_h, j, load(d_h, j) + alpha[e] * d)
        for e in range(pointer[i], pointer[i + 1]):
            d_logit = alpha[e] * (d_alpha[e] - mean) * tape.slope[e]
            d_source[column[e]] += d_logit
            d_own += d_logit
        d_target[i] = d_own
    store(grad.bias, 0, d_bias)
    source, target = load(grad.source, 0), load(grad.target, 0)
    for i in range(n):
        source += d_source[i] * load(h, i)
        target += d_target[i] * load(h, i)
        d = load(d_h, i) + d_source[i] * load(block.source, 0)
        store(d_h, i, d + d_target[i] * load(block.target, 0))
    store(grad.source, 0, source)
    store(grad.target, 0, target)


@njit(**_OPTIONS, fastmath={"reassoc", "contract", "nsz"})
def _head(layers: tuple[Dense, ...], mask: Array, values: Array) -> None:
    for depth in range(len(layers)):
        weight, bias = layers[depth]
        x, out = values[depth], values[depth + 1]
        for unit in range(len(bias)):
            factor, total = mask[unit] if depth == 0 else ONE, bias[unit]
            if factor != 0:
                for c in range(weight.shape[1]):
                    total += weight[unit, c] * x[c]
            out[unit] = ZERO if total < 0 and depth < len(layers) - 1 else factor * total


@kernel
def _head_backward(net: Network, grads: Network, mask: Array, values: Array, d: Array) -> None:
    for depth in range(len(net.head) - 1, -1, -1):
        weight, (d_weight, d_bias) = net.head[depth].weight, grads.head[depth]
        x, d_x = values[depth], d[depth]
        d_x[:] = ZERO
        for unit in range(len(d_bias)):
            if depth == len(net.head) - 1 or values[depth + 1, unit] > 0:
                d_unit = d[depth + 1, unit] * (mask[unit] if depth == 0 else ONE)
                d_bias[unit] += d_unit
                halves = weight.shape[1] // HALF
                for c in range(halves):
                    at = unit * halves + c
                    store(d_x, c, load_half(d_x, c) + d_unit * load_half(weight, at))
                    store(d_weight, at, load_half(d_weight, at) + d_unit * load_half(x, c))


@kernel
def classify(
    kind: int,
    net: Network,
    grads: Network,
    tapes: tuple[Tape, ...],
    work: Scratch,
    edges: Rows,
    features: Rows,
    first_nodes: Array,
    sizes: Array,
    labels: Array,
    masks: Array,
    noise: Array,
    logits: Array,
) -> None:
    """Write the graphs' logits and, given labels, add the mean cross-entropy's gradient.

    Args:
        first_nodes: Where each graph begins in ``edges`` and ``features``, ``[B]``.
        sizes: Each graph's node count before the first block and after every one, ``[B, 4]``.
        labels: ``[B]``, or empty for no backward pass.
        masks: Dropout factors of the head's first layer, ``[B, 128]``.
        noise: The random pooling's scores, ``[3, nodes]``, graph after graph.
    """
    score, values, d_values = work.numbers[0], work.head[0], work.head[1]
    used = work.used
    used[:] = 0
    for g in range(len(sizes)):
        first, tape = first_nodes[g], tapes[0]
        base = edges.pointer[first]
        for i in range(sizes[g, 0]):
            tape.pointer[i + 1] = edges.pointer[first + i + 1] - base
            h = zeros()
            for e in range(features.pointer[first + i], features.pointer[first + i + 1]):
                h += features.value[e] * load(net.blocks[0].transposed, features.column[e])
            store(tape.projected, i, h)
        for e in range(tape.pointer[sizes[g, 0]]):
            tape.column[e] = edges.column[base + e] - first
        values[0] = ZERO
        for b in range(len(tapes)):
            n, k, block, tape = sizes[g, b], sizes[g, b + 1], net.blocks[b], tapes[b]
            if b > 0:
                _coarsen(n, work.rank, tapes[b - 1], tape)
                _multiply(tapes[b - 1].pooled, n, LANES, block.transposed, tape.projected, False)
            _attend(n, block, tape, work)
            if kind == RANDOM:
                for i in range(n):
                    score[i] = noise[b, used[b] + i]
                used[b] += n
            else:
                _score(kind, n, block, tape, score, work.numbers[1])
            _select(n, k, score, kind != RANDOM, tape, work)
        _head(net.head, masks[g], values)
        top, total = np.float32(-np.inf), ZERO
        for c in range(logits.shape[1]):
            logits[g, c] = values[-1, c]
            top = max(top, logits[g, c])
        if len(labels) == 0:
            continue
        for c in range(logits.shape[1]):
            total += np.exp(logits[g, c] - top)
        for c in range(logits.shape[1]):
            d_values[-1, c] = (np.exp(logits[g, c] - top) / total - (c == labels[g])) / len(labels)
        _head_backward(net, grads, masks[g], values, d_values)
        d_pooled, d_h = work.rows[0], work.rows[2]
        d_pooled[: sizes[g, -1]] = ZERO
        for b in range(len(tapes) - 1, -1, -1):
            n, block, grad, tape = sizes[g, b], net.blocks[b], grads.blocks[b], tapes[b]
            _select_backward(n, sizes[g, b + 1], kind != RANDOM, tape, work)
            _score_backward(kind, n, block, grad, tape, work)
            _attend_backward(n, block, grad, tape, work)
            if b > 0:
                _multiply(tapes[b - 1].pooled, LANES, n, d_h, grad.transposed, True)
                _multiply(d_h, n, LANES, block.weight, d_pooled, False)
        d_weight = grads.blocks[0].transposed
        for i in range(sizes[g, 0]):
            for e in range(features.pointer[first + i], features.pointer[first + i + 1]):
                c = features.column[e]
                store(d_weight, c, load(d_weight, c) + features.value[e] * load(d_h, i))
