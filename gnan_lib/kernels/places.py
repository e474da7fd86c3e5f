"""Weighted sums of values over each node's places.

The values go into a *tree*, ``[2N, width rounded up to LANES]``. Row N + p is position p's, and row
r < N is the sum of rows 2r and 2r + 1. A tied run of n nodes then takes at most 2 log n rows.
"""

from typing import Any

import numpy as np

from gnan_lib.kernels import jit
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


@jit.inlined
def _bag(choice: Any, head: int, node: int, rows: Any, factors: Any) -> Any:
    """Fill in the tree's rows to sum, and their weights.

    Returns how many places are not shared, how many rows there are, and one over the tied nodes.
    """
    weights, positions, _, spans, ties = choice
    _, nodes, room = weights.shape
    home, alone, shared = (head * nodes + node) * room, 0, splat(weights, 0)
    for at in range(0, room, LANES):
        weight, position = load(weights, home + at), load(positions, home + at)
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


@jit.serial
def forward(choice: Any, tree: Any, out: Any, thread: int, threads: int) -> None:
    """This share's rows of ``out``, ``[N, heads, width]``. ``choice`` is as in ``topk``."""
    (nodes, heads, width), padded = out.shape, tree.shape[1]
    leaves, longest = nodes * padded, nodes + choice[0].shape[2] + LANES
    rows, factors = np.empty(longest, np.int32), np.empty(longest, tree.dtype)
    for node in range(nodes * thread // threads, nodes * (thread + 1) // threads):
        for head in range(heads):
            _, size, _ = _bag(choice, head, node, rows, factors)
            home, f = (node * heads + head) * width, 0
            while f + LANES < width:
                left = right = splat(tree, 0)
                for item in range(size):
                    at = leaves + rows[item] * padded + f
                    left = fma(load(tree, at), factors[item], left)
                    right = fma(load(tree, at + LANES), factors[item], right)
                store(out, home + f, left)
                store_first(out, home + f + LANES, right, width - f - LANES)
                f += 2 * LANES
            if f < width:
                left = splat(tree, 0)
                for item in range(size):
                    left = fma(load(tree, leaves + rows[item] * padded + f), factors[item], left)
                store_first(out, home + f, left, width - f)


@jit.serial
def backward(
    choice: Any, tree: Any, grad: Any, trees: Any, weight_grad: Any, thread: int, threads: int
) -> None:
    """Gradients of the tree, a copy a thread, and of the weights."""
    (nodes, heads, width), padded, room = grad.shape, tree.shape[1], weight_grad.shape[2]
    leaves, longest, mine = nodes * padded, nodes + room + LANES, trees[thread]
    rows, factors = np.empty(longest, np.int32), np.empty(longest, tree.dtype)
    pulls, flat = np.empty(longest, tree.dtype), weight_grad.reshape(-1)
    for at in range(0, mine.size, LANES):
        store(mine, at, splat(mine, 0))
    for node in range(nodes * thread // threads, nodes * (thread + 1) // threads):
        for head in range(heads):
            alone, size, each = _bag(choice, head, node, rows, factors)
            home, f = (node * heads + head) * width, 0
            for at in range(0, size, LANES):
                store(pulls, at, splat(pulls, 0))
            while f + LANES < width:
                left, right = (
                    load(grad, home + f),
                    load_first(grad, home + f + LANES, width - f - LANES),
                )
                for item in range(size):
                    at = leaves + rows[item] * padded + f
                    store(mine, at, fma(left, factors[item], load(mine, at)))
                    store(mine, at + LANES, fma(right, factors[item], load(mine, at + LANES)))
                    pulls[item] += total(fma(left, load(tree, at), right * load(tree, at + LANES)))
                f += 2 * LANES
            if f < width:
                left = load_first(grad, home + f, width - f)
                for item in range(size):
                    at = leaves + rows[item] * padded + f
                    store(mine, at, fma(left, factors[item], load(mine, at)))
                    pulls[item] += total(left * load(tree, at))
            shared, home = 0.0, (head * nodes + node) * room
            for item in range(alone, size):
                shared += pulls[item]
            for at in range(0, room, LANES):
                store(flat, home + at, splat(flat, shared * each))
            for item in range(alone):
                flat[np.uint64(home + item)] = pulls[item]
