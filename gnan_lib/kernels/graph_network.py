"""``GraphClassifier`` forward and backward in Numba, one graph at a time.

A graph's loss depends on no other graph, so its backward pass can follow its forward pass at once,
while every activation is still in cache. Nothing is collated, and only a tie allocates.
"""

import numpy as np

from gnan_lib.kernels.graph_arrays import TILE, Array, Block, Dense, Network, Rows, Scratch, Tape
from gnan_lib.kernels.graph_ties import SLACK, borrowing, settle
from gnan_lib.kernels.simd import absolute, fma, store, total, where, wide

WIDTH, HALF = 128, 64
load, splat = wide(WIDTH)
load_half, splat_half = wide(HALF)

ZERO, ONE = np.float32(0), np.float32(1)
NEGATIVE_SLOPE = np.float32(0.2)
PROJECTION, ATTENTION, ITERATED, UNIFORM, CONVOLUTION, RANDOM = range(6)


@borrowing
def _multiply(a: Array, rows: int, depth: int, b: Array, out: Array, transpose: bool) -> None:
    """``out = a @ b``, or ``out += a.T @ b``; ``rows`` of ``out`` is rounded up to the tile."""
    down, across = (1, WIDTH) if transpose else (WIDTH, 1)
    flat = a.flat
    for half in range(0, WIDTH, HALF):
        for i in range(0, rows, TILE):
            at = i * WIDTH + half
            c0 = c1 = c2 = c3 = splat_half(out, ZERO)
            if transpose:
                c0, c1 = load_half(out, at), load_half(out, at + WIDTH)
                c2, c3 = load_half(out, at + 2 * WIDTH), load_half(out, at + 3 * WIDTH)
            for k in range(depth):
                row, first = load_half(b, k * WIDTH + half), i * down + k * across
                c0 = fma(row, flat[np.uintp(first)], c0)
                c1 = fma(row, flat[np.uintp(first + down)], c1)
                c2 = fma(row, flat[np.uintp(first + 2 * down)], c2)
                c3 = fma(row, flat[np.uintp(first + 3 * down)], c3)
            store(out, at, c0)
            store(out, at + WIDTH, c1)
            store(out, at + 2 * WIDTH, c2)
            store(out, at + 3 * WIDTH, c3)


@borrowing
def _attend(n: int, block: Block, tape: Tape, work: Scratch) -> None:
    """GAT's softmax and aggregation, then ReLU."""
    pointer, column, alpha, h = tape.pointer, tape.column, tape.alpha, tape.projected
    as_source, as_target = work.numbers[0], work.numbers[1]
    for i in range(n):
        as_source[i] = total(load(h, i * WIDTH) * load(block.source, 0))
        as_target[i] = total(load(h, i * WIDTH) * load(block.target, 0))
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
        mass = ZERO
        for e in range(pointer[i], pointer[i + 1]):
            mass += alpha[e]
        y = load(block.bias, 0)
        for e in range(pointer[i], pointer[i + 1]):
            alpha[e] /= mass
            y = fma(load(h, column[e] * WIDTH), alpha[e], y)
        store(tape.hidden, i * WIDTH, where(splat(h, ZERO) > y, splat(h, ZERO), y))


@borrowing
def _scale(kind: int, block: Block) -> np.float32:
    scorer = load(block.scorer, 0)
    return ONE if kind in (CONVOLUTION, RANDOM) else ONE / np.sqrt(total(scorer * scorer))


@borrowing
def _normalised(pointer: Array, i: int, j: int) -> np.float32:
    degrees = np.float32(pointer[i + 1] - pointer[i]) * np.float32(pointer[j + 1] - pointer[j])
    return ONE / np.sqrt(degrees)


@borrowing
def _score(kind: int, n: int, block: Block, tape: Tape, score: Array, z: Array) -> None:
    pointer, column, received = tape.pointer, tape.column, tape.received
    direction = load(block.scorer, 0) * _scale(kind, block)
    for i in range(n):
        z[i] = total(load(tape.hidden, i * WIDTH) * direction)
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


@borrowing
def _slack(kind: int, block: Block, tape: Tape, score: Array, i: int) -> np.float32:
    terms = total(load(tape.hidden, i * WIDTH) * absolute(load(block.scorer, 0)))
    slack = SLACK * (abs(score[i]) + terms * _scale(kind, block))
    return slack if np.isfinite(slack) else ZERO


@borrowing
def _rank(kind: int, n: int, k: int, block: Block, tape: Tape, work: Scratch) -> None:
    """Put the k nodes that stay first in ``tape.kept``, and each node's place in ``work.rank``."""
    score, slack = work.numbers[0], work.numbers[1]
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
    last = tape.kept[k - 1]
    if k == n or score[tape.kept[k]] < score[last] - _slack(kind, block, tape, score, last):
        return
    count = 0
    for i in range(n):
        slack[i] = _slack(kind, block, tape, score, i)
        for e in range(tape.pointer[i], tape.pointer[i + 1]):
            work.links[count, 0], work.links[count, 1] = work.rank[tape.column[e]], work.rank[i]
            count += tape.column[e] != i
    settle(tape.kept[:n], k, score[:n], slack, tape.hidden, work.links[:count])
    for r in range(n):
        work.rank[tape.kept[r]] = r


@borrowing
def _select(k: int, score: Array, gated: bool, tape: Tape, work: Scratch) -> None:
    """Gate the k nodes that stay, and add their maximum and mean to the readout."""
    for r in range(k):
        tape.gate[r] = np.tanh(score[tape.kept[r]]) if gated else ONE
    summed, top = splat(score, ZERO), load(tape.hidden, tape.kept[0] * WIDTH) * tape.gate[0]
    for r in range(k):
        x = load(tape.hidden, tape.kept[r] * WIDTH) * tape.gate[r]
        store(tape.pooled, r * WIDTH, x)
        summed, top = summed + x, where(x > top, x, top)
    readout = work.head[0, 0]
    store(tape.maximum, 0, top)
    store(readout, 0, load(readout, 0) + top)
    store(readout, WIDTH, fma(summed, ONE / np.float32(k), load(readout, WIDTH)))


@borrowing
def _coarsen(k: int, rank: Array, tape: Tape, after: Tape) -> None:
    count = 0
    for r in range(k):
        i = tape.kept[r]
        for e in range(tape.pointer[i], tape.pointer[i + 1]):
            after.column[count] = rank[tape.column[e]]
            count += rank[tape.column[e]] < k
        after.pointer[r + 1] = count


@borrowing
def _select_backward(n: int, k: int, gated: bool, tape: Tape, work: Scratch) -> None:
    d_pooled, d_hidden, d_score = work.rows[0], work.rows[1], work.numbers[0]
    d_mean = load(work.head[1, 0], WIDTH) * (ONE / np.float32(k))
    d_top = load(work.head[1, 0], 0)
    for r in range(k):
        i, gate = tape.kept[r], tape.gate[r]
        # The first node to reach a channel's maximum takes all of its gradient.
        taken = where(load(tape.pooled, r * WIDTH) >= load(tape.maximum, 0), d_top, ZERO)
        d_top = d_top - taken
        d = load(d_pooled, r * WIDTH) + d_mean + taken
        d_score[i] = (
            total(d * load(tape.hidden, i * WIDTH)) * (ONE - gate * gate) if gated else ZERO
        )
        store(d_hidden, i * WIDTH, d * gate)
    for r in range(k, n):
        d_score[tape.kept[r]] = ZERO
        store(d_hidden, tape.kept[r] * WIDTH, splat(d_hidden, ZERO))


@borrowing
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
    direction, d_direction = load(block.scorer, 0) * scale, splat(d_hidden, ZERO)
    for i in range(n):
        y = load(tape.hidden, i * WIDTH)
        d_direction = fma(y, d_z[i], d_direction)
        d = fma(direction, d_z[i], load(d_hidden, i * WIDTH))
        store(d_hidden, i * WIDTH, where(y > ZERO, d, ZERO))
    if kind != CONVOLUTION:
        d_direction = fma(direction, -total(direction * d_direction), d_direction) * scale
    store(grad.scorer, 0, load(grad.scorer, 0) + d_direction)


@borrowing
def _attend_backward(n: int, block: Block, grad: Block, tape: Tape, work: Scratch) -> None:
    pointer, column, alpha, h = tape.pointer, tape.column, tape.alpha, tape.projected
    d_hidden, d_h, d_alpha = work.rows[1], work.rows[2], work.edges
    d_source, d_target = work.numbers[0], work.numbers[1]
    d_bias = load(grad.bias, 0)
    for i in range(n):
        store(d_h, i * WIDTH, splat(d_h, ZERO))
        d_source[i] = ZERO
    for i in range(n):
        d, mean, d_own = load(d_hidden, i * WIDTH), ZERO, ZERO
        d_bias = d_bias + d
        for e in range(pointer[i], pointer[i + 1]):
            j = column[e]
            d_alpha[e] += total(d * load(h, j * WIDTH))
            mean += alpha[e] * d_alpha[e]
            store(d_h, j * WIDTH, fma(d, alpha[e], load(d_h, j * WIDTH)))
        for e in range(pointer[i], pointer[i + 1]):
            d_logit = alpha[e] * (d_alpha[e] - mean) * tape.slope[e]
            d_source[column[e]] += d_logit
            d_own += d_logit
        d_target[i] = d_own
    store(grad.bias, 0, d_bias)
    source, target = load(grad.source, 0), load(grad.target, 0)
    for i in range(n):
        source = fma(load(h, i * WIDTH), d_source[i], source)
        target = fma(load(h, i * WIDTH), d_target[i], target)
        d = fma(load(block.source, 0), d_source[i], load(d_h, i * WIDTH))
        store(d_h, i * WIDTH, fma(load(block.target, 0), d_target[i], d))
    store(grad.source, 0, source)
    store(grad.target, 0, target)


@borrowing
def _head(layers: tuple[Dense, ...], mask: Array, values: Array) -> None:
    for depth in range(len(layers)):
        weight, bias = layers[depth]
        x, out = values[depth], values[depth + 1]
        for unit in range(len(bias)):
            factor, sums = mask[unit] if depth == 0 else ONE, splat_half(x, ZERO)
            if factor != 0:
                for c in range(0, weight.shape[1], HALF):
                    sums = fma(load_half(weight, unit * weight.shape[1] + c), load_half(x, c), sums)
            y = bias[unit] + total(sums)
            out[unit] = ZERO if y < 0 and depth < len(layers) - 1 else factor * y


@borrowing
def _head_backward(net: Network, grads: Network, mask: Array, values: Array, d: Array) -> None:
    for depth in range(len(net.head) - 1, -1, -1):
        weight, (d_weight, d_bias) = net.head[depth].weight, grads.head[depth]
        x, d_x = values[depth], d[depth]
        d_x[:] = ZERO
        for unit in range(len(d_bias)):
            if depth == len(net.head) - 1 or values[depth + 1, unit] > 0:
                d_unit = d[depth + 1, unit] * (mask[unit] if depth == 0 else ONE)
                d_bias[unit] += d_unit
                for c in range(0, weight.shape[1], HALF):
                    at = unit * weight.shape[1] + c
                    store(d_x, c, fma(load_half(weight, at), d_unit, load_half(d_x, c)))
                    store(d_weight, at, fma(load_half(x, c), d_unit, load_half(d_weight, at)))


@borrowing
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
    used, embedding = work.used, net.blocks[0].transposed
    used[:] = 0
    for g in range(len(sizes)):
        first, tape = first_nodes[g], tapes[0]
        base = edges.pointer[first]
        for i in range(sizes[g, 0]):
            tape.pointer[i + 1] = edges.pointer[first + i + 1] - base
            h = splat(score, ZERO)
            for e in range(features.pointer[first + i], features.pointer[first + i + 1]):
                h = fma(load(embedding, features.column[e] * WIDTH), features.value[e], h)
            store(tape.projected, i * WIDTH, h)
        for e in range(tape.pointer[sizes[g, 0]]):
            tape.column[e] = edges.column[base + e] - first
        values[0] = ZERO
        for b in range(len(tapes)):
            n, k, block, tape = sizes[g, b], sizes[g, b + 1], net.blocks[b], tapes[b]
            if b > 0:
                _coarsen(n, work.rank, tapes[b - 1], tape)
                _multiply(tapes[b - 1].pooled, n, WIDTH, block.transposed, tape.projected, False)
            _attend(n, block, tape, work)
            if kind == RANDOM:
                for i in range(n):
                    score[i] = noise[b, used[b] + i]
                used[b] += n
            else:
                _score(kind, n, block, tape, score, work.numbers[1])
            _rank(kind, n, k, block, tape, work)
            _select(k, score, kind != RANDOM, tape, work)
        _head(net.head, masks[g], values)
        top, mass = np.float32(-np.inf), ZERO
        for c in range(logits.shape[1]):
            logits[g, c] = values[-1, c]
            top = max(top, logits[g, c])
        if len(labels) == 0:
            continue
        for c in range(logits.shape[1]):
            mass += np.exp(logits[g, c] - top)
        for c in range(logits.shape[1]):
            d_values[-1, c] = (np.exp(logits[g, c] - top) / mass - (c == labels[g])) / len(labels)
        _head_backward(net, grads, masks[g], values, d_values)
        d_pooled, d_h = work.rows[0], work.rows[2]
        d_pooled[: sizes[g, -1]] = ZERO
        for b in range(len(tapes) - 1, -1, -1):
            n, block, grad, tape = sizes[g, b], net.blocks[b], grads.blocks[b], tapes[b]
            _select_backward(n, sizes[g, b + 1], kind != RANDOM, tape, work)
            _score_backward(kind, n, block, grad, tape, work)
            _attend_backward(n, block, grad, tape, work)
            if b > 0:
                _multiply(tapes[b - 1].pooled, WIDTH, n, d_h, grad.transposed, True)
                _multiply(d_h, n, WIDTH, block.weight, d_pooled, False)
        d_weight = grads.blocks[0].transposed
        for i in range(sizes[g, 0]):
            for e in range(features.pointer[first + i], features.pointer[first + i + 1]):
                at, d = features.column[e] * WIDTH, load(d_h, i * WIDTH)
                store(d_weight, at, fma(d, features.value[e], load(d_weight, at)))
