"""Weighted sums of values over each node's places.

The values go into a *tree*, ``[2N, width rounded up to LANES]``. Row N + p is position p's, and row
r < N is the sum of rows 2r and 2r + 1. A tied run of n nodes then takes at most 2 log n rows.
"""

from typing import Any, NamedTuple

import numpy as np

from gnan_lib.kernels import jit, onward
from gnan_lib.kernels.basis import aligned
from gnan_lib.kernels.simd import (
    LANES,
    fma,
    how_many,
    load,
    load_first,
    splat,
    store,
    store_first,
    total,
    where,
)
from gnan_lib.kernels.topk import FIRST, LENGTH


class Job(NamedTuple):
    """One pass.

    Attributes:
        choice: As in ``topk.backward``.
        product: What ``onward`` needs to go on from the sums, or empty to stop at them.
        seeds: Of the dropout on places and on the hidden layer; ``keeps`` are 1 − their rates.
    """

    choice: Any
    tree: Any
    product: Any
    seeds: tuple[int, int]
    keeps: tuple[float, float]


@jit.serial
def grow(values: Any, node_at: Any, tree: Any) -> None:
    """Fill the tree from ``[N, width]`` values."""
    (nodes, width), padded = values.shape, tree.shape[1]
    for position, node in enumerate(node_at):
        for f in range(0, width, LANES):
            leaf = load_first(values, node * width + f, width - f)
            store(tree, (nodes + position) * padded + f, leaf)
    for row in range(nodes - 1, 0, -1):
        for at in range(2 * row * padded, (2 * row + 1) * padded, LANES):
            store(tree, at - row * padded, load(tree, at) + load(tree, at + padded))


@jit.serial
def fell(trees: Any, node_at: Any, grad: Any) -> None:
    """:func:`grow`'s transpose: from each thread's gradient of the tree to that of the values."""
    (nodes, width), padded, tree = grad.shape, trees.shape[2], trees[0]
    for row in range(1, 2 * nodes):
        for f in range(0, width, LANES):
            sums = load(tree, row // 2 * padded + f)
            for copy in range(len(trees)):
                sums = sums + load(trees, copy * tree.size + row * padded + f)
            if row < nodes:
                store(tree, row * padded + f, sums)
            else:
                store_first(grad, node_at[row - nodes] * width + f, sums, width - f)


@jit.lean
def _bag(choice: Any, draw: Any, head: int, node: int, rows: Any, factors: Any) -> Any:
    """Fill in the tree's rows to sum, and their weights.

    Returns how many places are not shared, how many rows there are, and one over the tied nodes.
    """
    weights, positions, _, spans, ties = choice
    _, nodes, room = weights.shape
    home, alone, shared = (head * nodes + node) * room, 0, splat(weights, 0)
    for at in range(0, room, LANES):
        position = load(positions, home + at)
        weight = onward.dropped(load(weights, home + at), draw[0], home + at, draw[1])
        store(rows, at, position)
        store(factors, at, weight)
        alone += how_many(position >= 0)
        shared = shared + where(position == -1, weight, 0)
    size, members = alone, 0
    for tie in range(spans[head, node, 0], spans[head, node, 1]):
        low, length = nodes + ties[np.uint64(tie), FIRST], ties[np.uint64(tie), LENGTH]
        high, members = low + length, members + length
        while low < high:
            rows[np.uint64(size)], size = low - nodes, size + (low & 1)
            rows[np.uint64(size)], size = high - 1 - nodes, size + (high & 1)
            low, high = (low + 1) >> 1, high >> 1
    each = 1 / members if members else 0.0
    for at in range(alone, size, LANES):
        store(factors, at, splat(factors, total(shared) * each))
    return alone, size, each


@jit.lean
def _sum(tree: Any, rows: Any, factors: Any, size: int, head: int, hidden: Any) -> None:
    padded, f = tree.shape[1], 0
    leaves = len(tree) // 2 * padded
    while f + LANES < padded:
        left = right = splat(tree, 0)
        for item in range(size):
            at = leaves + rows[item] * padded + f
            left = fma(load(tree, at), factors[item], left)
            right = fma(load(tree, at + LANES), factors[item], right)
        store(hidden, head * padded + f, left)
        store(hidden, head * padded + f + LANES, right)
        f += 2 * LANES
    if f < padded:
        left = splat(tree, 0)
        for item in range(size):
            left = fma(load(tree, leaves + rows[item] * padded + f), factors[item], left)
        store(hidden, head * padded + f, left)


@jit.lean
def _spread(
    tree: Any,
    padded: int,
    rows: Any,
    factors: Any,
    size: int,
    head: int,
    hidden: Any,
    tree_grad: Any,
    pulls: Any,
) -> None:
    """:func:`_sum`'s transpose, with the gradient of each factor."""
    leaves = len(tree) // 2 * padded
    for item in range(size):
        at, factor, product = leaves + rows[item] * padded, factors[item], splat(tree, 0)
        for f in range(0, padded, LANES):
            upstream = load(hidden, head * padded + f)
            store(tree_grad, at + f, fma(upstream, factor, load(tree_grad, at + f)))
            product = fma(upstream, load(tree, at + f), product)
        pulls[head, item] = total(product)


@jit.serial
def forward(job: Job, out: Any, thread: int, threads: int) -> None:
    """This share's rows of ``out``: ``[N, heads * width]``, or with a product ``[N, outputs]``."""
    choice, tree, product, seeds, keeps = job
    (heads, nodes, room), padded, draw = choice[0].shape, tree.shape[1], (seeds[0], keeps[0])
    rows, factors = np.empty(nodes + 2 * room, np.int32), np.empty(nodes + 2 * room, tree.dtype)
    hidden, width = aligned(tree, heads * padded), out.shape[1] // heads
    for node in range(nodes * thread // threads, nodes * (thread + 1) // threads):
        for head in range(heads):
            _, size, _ = _bag(choice, draw, head, node, rows, factors)
            _sum(tree, rows, factors, size, head, hidden)
            for f in range(0, 0 if product.size else width, LANES):
                sums = load(hidden, head * padded + f)
                store_first(out, (node * heads + head) * width + f, sums, width - f)
        if product.size:
            onward.forward(hidden, product, seeds[1], keeps[1], node, out)


@jit.serial
def backward(job: Job, grad: Any, grads: Any, thread: int, threads: int) -> None:
    """Fill in the weights' gradient, and this thread's copies of the tree's and the product's."""
    choice, tree, product, seeds, keeps = job
    (heads, nodes, room), padded, draw = choice[0].shape, tree.shape[1], (seeds[0], keeps[0])
    rows, factors = np.empty(nodes + 2 * room, np.int32), np.empty(nodes + 2 * room, tree.dtype)
    hidden, width = aligned(tree, heads * padded), grad.shape[1] // heads
    weight_grad, mine, product_grad = grads[0], grads[1][thread], grads[2][thread]
    pulls, lanes = (
        np.empty((heads, nodes + 2 * room), tree.dtype),
        np.arange(LANES).astype(np.int32),
    )
    counts, shares = np.empty((heads, 2), np.int64), np.empty(heads)
    for at in range(0, mine.size, LANES):
        store(mine, at, splat(mine, 0))
    for node in range(nodes * thread // threads, nodes * (thread + 1) // threads):
        for head in range(heads):
            if product.size:
                _, size, _ = _bag(choice, draw, head, node, rows, factors)
                _sum(tree, rows, factors, size, head, hidden)
            for f in range(0, 0 if product.size else width, LANES):
                upstream = load_first(grad, (node * heads + head) * width + f, width - f)
                store(hidden, head * padded + f, upstream)
        if product.size:
            onward.backward(hidden, product, seeds[1], keeps[1], node, grad, product_grad)
        for head in range(heads):
            alone, size, shares[head] = _bag(choice, draw, head, node, rows, factors)
            counts[head, 0], counts[head, 1] = alone, size
            if padded == LANES:  # A constant lets the compiler drop the inner loop.
                _spread(tree, LANES, rows, factors, size, head, hidden, mine, pulls)
            else:
                _spread(tree, padded, rows, factors, size, head, hidden, mine, pulls)
        for head in range(heads):  # By now the scalar stores have landed, and can be read as one.
            shared, home = 0.0, (head * nodes + node) * room
            for item in range(counts[head, 0], counts[head, 1]):
                shared += pulls[head, np.uint64(item)]
            for at in range(0, room, LANES):
                own = splat(lanes, counts[head, 0] - at) > load(lanes, 0)
                pull = where(own, load(pulls, head * pulls.shape[1] + at), shared * shares[head])
                store(weight_grad, home + at, onward.dropped(pull, draw[0], home + at, draw[1]))
