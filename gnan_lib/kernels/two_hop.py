"""A two-hop layer, its ELU and the next layer's product, a node at a time.

Neither the attention weights nor the ``[N, heads * width]`` hidden layer is ever stored: the
backward pass computes each node's again, which is quicker than reading them from memory. Heads lie
along the lanes for the softmax, and features do for everything after it.
"""

import math
from typing import Any, NamedTuple

from gnan_lib.kernels import jit, onward
from gnan_lib.kernels.simd import LANES, exp, fma, load, splat, store, total, where

CAP = math.log(9e15)
"""The largest ψ that the softmax tells apart."""
BLOCK = onward.BLOCK
"""Heads too are summed this many side by side."""
WIDE = 2 * LANES


class Job(NamedTuple):
    """Every array is padded with zeros.

    Attributes:
        terms: ``[pairs, 3]``, and ``mix`` ``[3, heads to LANES]``: their product is ψ.
        values: ``[N, width to WIDE]``.
        product: ``[outputs to BLOCK, heads to BLOCK, width to WIDE]``.
        seeds: Of the dropout on attention and on the hidden layer; ``keeps`` are 1 − their rates.
    """

    offsets: Any
    columns: Any
    terms: Any
    mix: Any
    values: Any
    product: Any
    threshold: float
    seeds: tuple[int, int]
    keeps: tuple[float, float]


class Room(NamedTuple):
    """Each thread's scratch space for one node: two ``[pairs, heads]`` and ``[heads, width]``."""

    softmax: Any
    weights: Any
    hidden: Any


@jit.inlined
def _wavelet(terms: Any, mix: Any, pair: int, head: int) -> Any:
    lanes = mix.shape[1]
    psi = fma(load(mix, lanes + head), terms[pair, 1], load(mix, head) * terms[pair, 0])
    return fma(load(mix, 2 * lanes + head), terms[pair, 2], psi)


@jit.inlined
def _four(weights: Any, entry: int, head: int) -> Any:
    flat, at = weights.flat, entry * weights.shape[1] + head
    return flat[at], flat[at + 1], flat[at + 2], flat[at + 3]


@jit.inlined
def _rows(job: Job, thread: int, threads: int) -> Any:
    return range(len(job.values) * thread // threads, len(job.values) * (thread + 1) // threads)


@jit.serial
def _aggregate(job: Job, row: int, softmax: Any, weights: Any, sums: Any) -> None:
    """Fill in a node's softmax, that after dropout, and each head's weighted sum of values."""
    terms, mix, values, columns = job.terms, job.mix, job.values, job.columns
    start, count = job.offsets[row], job.offsets[row + 1] - job.offsets[row]
    lanes, width, zero = mix.shape[1], values.shape[1], splat(mix, 0)
    for head in range(0, lanes, LANES):
        mass = zero
        for entry in range(count):
            psi = _wavelet(terms, mix, start + entry, head)
            size = exp(where(psi > CAP, zero, psi - CAP))
            size = where(splat(mix, job.threshold) > psi, zero, size)
            store(softmax, entry * lanes + head, size)
            mass = mass + size
        scale = where(mass == 0, zero, splat(mix, 1) / mass)
        for entry in range(count):
            at = entry * lanes + head
            share = load(softmax, at) * scale
            store(softmax, at, share)
            store(
                weights, at, onward.dropped(share, job.seeds[0], start * lanes + at, job.keeps[0])
            )
    for head in range(0, len(sums), BLOCK):
        for f in range(0, width, WIDE):
            a = b = c = d = a2 = b2 = c2 = d2 = zero
            for entry in range(count):
                at = columns[start + entry] * width + f
                left, right = load(values, at), load(values, at + LANES)
                w0, w1, w2, w3 = _four(weights, entry, head)
                a, a2 = fma(left, w0, a), fma(right, w0, a2)
                b, b2 = fma(left, w1, b), fma(right, w1, b2)
                c, c2 = fma(left, w2, c), fma(right, w2, c2)
                d, d2 = fma(left, w3, d), fma(right, w3, d2)
            for step, (left, right) in enumerate(((a, a2), (b, b2), (c, c2), (d, d2))):
                store(sums, (head + step) * width + f, left)
                store(sums, (head + step) * width + f + LANES, right)


@jit.serial
def forward(job: Job, room: Room, out: Any, thread: int, threads: int) -> None:
    """One thread's rows of ``dropout(elu(attention @ values)) @ product``."""
    softmax, weights, hidden = room.softmax[thread], room.weights[thread], room.hidden[thread]
    for row in _rows(job, thread, threads):
        _aggregate(job, row, softmax, weights, hidden)
        onward.forward(hidden, job.product, job.seeds[1], job.keeps[1], row, out)


@jit.serial
def _to_pairs(job: Job, row: int, pull: Any, weights: Any, value_grad: Any) -> None:
    """Add a node's share of the values' gradient, and multiply its weights by their own."""
    values, start, width = job.values, job.offsets[row], job.values.shape[1]
    for entry in range(job.offsets[row + 1] - start):
        at = job.columns[start + entry] * width
        for head in range(0, len(pull), BLOCK):
            w0, w1, w2, w3 = _four(weights, entry, head)
            if w0 + w1 + w2 + w3 == 0:
                continue
            a = b = c = d = splat(pull, 0)
            for f in range(0, width, LANES):
                of, value = head * width + f, load(values, at + f)
                p0, p1 = load(pull, of), load(pull, of + width)
                p2, p3 = load(pull, of + 2 * width), load(pull, of + 3 * width)
                a, b = fma(p0, value, a), fma(p1, value, b)
                c, d = fma(p2, value, c), fma(p3, value, d)
                share = fma(p3, w3, fma(p2, w2, fma(p1, w1, p0 * w0)))
                store(value_grad, at + f, load(value_grad, at + f) + share)
            weights[entry, head], weights[entry, head + 1] = w0 * total(a), w1 * total(b)
            weights[entry, head + 2], weights[entry, head + 3] = w2 * total(c), w3 * total(d)


@jit.serial
def backward(job: Job, room: Room, grad: Any, grads: Any, thread: int, threads: int) -> None:
    """Add to this thread's own copy of the gradients of ``mix``, ``values`` and ``product``."""
    softmax, weights, hidden = room.softmax[thread], room.weights[thread], room.hidden[thread]
    mix_grad, value_grad, product_grad = grads[0][thread], grads[1][thread], grads[2][thread]
    terms, mix, product = job.terms, job.mix, job.product
    lanes, zero = mix.shape[1], splat(mix, 0)
    for row in _rows(job, thread, threads):
        _aggregate(job, row, softmax, weights, hidden)
        onward.backward(hidden, product, job.seeds[1], job.keeps[1], row, grad, product_grad)
        _to_pairs(job, row, hidden, weights, value_grad)
        start, count = job.offsets[row], job.offsets[row + 1] - job.offsets[row]
        for head in range(0, lanes, LANES):
            mean = own = one = two = zero
            for entry in range(count):
                mean = mean + load(weights, entry * lanes + head)
            for entry in range(count):
                at, pair = entry * lanes + head, start + entry
                pull = load(weights, at) - load(softmax, at) * mean
                pull = where(_wavelet(terms, mix, pair, head) > CAP, zero, pull)
                own = fma(pull, terms[pair, 0], own)
                one, two = fma(pull, terms[pair, 1], one), fma(pull, terms[pair, 2], two)
            for term, vector in enumerate((own, one, two)):
                store(mix_grad, term * lanes + head, load(mix_grad, term * lanes + head) + vector)
