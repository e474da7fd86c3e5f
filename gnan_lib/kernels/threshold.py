"""Thresholded attention on a CPU, sixteen rows at a time. The backward pass recomputes the weights.

Everything is by position. ``values`` is ``[N, F]`` with F a whole number of vectors.
"""

from typing import Any, NamedTuple

import numpy as np

from gnan_lib.kernels import jit
from gnan_lib.kernels.basis import aligned, fill_lanes, wavelet, within_reach
from gnan_lib.kernels.simd import LANES, bits, chance, exp, fma, load, splat, store, total, where

_ONE = np.uint64(1)  # Unsigned indices spare Numba its check for negative ones.


class Job(NamedTuple):
    """One pass over the basis.

    Attributes:
        places: With ``kept_terms``, ``Basis.lanes``.
        wavelets: Room to keep ψ for the next pass with this filter, or empty.
        known: Whether an earlier pass has filled that room.
        keep: One minus the dropout rate.
    """

    places: np.ndarray
    kept_terms: np.ndarray
    wavelets: np.ndarray
    known: bool
    coefficients: np.ndarray
    values: np.ndarray
    threshold: float
    seed: int
    keep: float


@jit.serial
def _workspace(graph: Any, job: Any) -> Any:
    """Room for one block: its terms, weights, weights after dropout, and live columns."""
    heads, count = job.coefficients.shape
    step = np.diff(job.places).max() // count
    return (
        aligned(graph.weights, 0 if job.kept_terms.size else count * step),
        aligned(graph.weights, heads * step),
        aligned(graph.weights, step),
        np.empty((heads, step // LANES), np.int64),
        np.empty(heads, np.int64),
    )


@jit.serial
def _score(graph: Any, job: Any, block: int, workspace: Any) -> Any:
    """For each head, list the columns where any of the block's rows passes, and their ψ."""
    scratch, scores, _, live, lengths = workspace
    coefficients, threshold = job.coefficients, job.threshold
    heads, count = coefficients.shape
    step = (job.places[block + 1] - job.places[block]) // count
    if job.kept_terms.size:
        terms = job.kept_terms[job.places[block] :]
    else:
        terms = scratch
        rows = np.arange(block * LANES, min((block + 1) * LANES, len(graph.nodes)))
        fill_lanes(graph, rows, count - 1, terms)
    lengths[:] = 0
    wavelets, known, first = job.wavelets, job.known, job.places[block] // count * heads
    for column in range(step // LANES):
        for head in range(heads):
            home = first + (column * heads + head) * LANES
            if known:
                value = load(wavelets, home)
            else:
                value = wavelet(terms, column * LANES, step, coefficients, head)
                if wavelets.size:
                    store(wavelets, home, value)
            passes = value > threshold
            if threshold < 0:
                passes = passes & within_reach(terms, column * LANES, step, count)
            length = np.uint64(lengths[head])
            at = (head * live.shape[1] + np.int64(length)) * LANES
            store(scores, at, where(passes, value, -np.inf))
            live[head, length] = column
            lengths[head] += bits(passes) != 0
    return terms, step


@jit.serial
def _softmax(job: Any, block: int, head: int, workspace: Any) -> int:
    """Turn a head's ψ into weights, in place, and drop some. Returns the rows that have any."""
    _, scores, dropped, live, lengths = workspace
    begin = head * live.shape[1] * LANES
    end = begin + lengths[head] * LANES
    peak, mass = splat(scores, -np.inf), splat(scores, 0)
    for at in range(begin, end, LANES):
        peak = where(load(scores, at) > peak, load(scores, at), peak)
    for at in range(begin, end, LANES):
        weight = where(load(scores, at) > -np.inf, exp(load(scores, at) - peak), 0)
        store(scores, at, weight)
        mass = mass + weight
    scale, keep = where(mass > 0, splat(scores, 1) / mass, 0), job.keep
    seed = job.seed + (block * len(lengths) + head) * 0x9E3779B9
    for entry in range(lengths[head]):
        weight = load(scores, begin + entry * LANES) * scale
        store(scores, begin + entry * LANES, weight)
        if keep < 1:
            weight = where(chance(seed, live[head, entry], keep), weight * (1 / keep), 0)
        store(dropped, entry * LANES, weight)
    return int(bits(mass > 0))


@jit.serial
def forward(graph: Any, job: Any, out: Any, empty: Any, thread: int, threads: int) -> None:
    """Fill ``out[node, head, f]``, and mark the rows with nothing above the threshold."""
    workspace = _workspace(graph, job)
    _, _, dropped, live, lengths = workspace
    values, (nodes, heads, features) = job.values, out.shape
    sums = aligned(graph.weights, values.shape[1] * LANES)
    for block in range(thread, len(job.places) - 1, threads):
        _score(graph, job, block, workspace)
        first = graph.start[block * LANES]
        for head in range(heads):
            attending = _softmax(job, block, head, workspace)
            for f in range(0, features, 8):
                s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(values, 0)
                for entry in range(lengths[head]):
                    w, u = load(dropped, entry * LANES), np.uint64(first + live[head, entry])
                    s0, s1 = fma(w, values[u, f], s0), fma(w, values[u, f + 1], s1)
                    s2, s3 = fma(w, values[u, f + 2], s2), fma(w, values[u, f + 3], s3)
                    s4, s5 = fma(w, values[u, f + 4], s4), fma(w, values[u, f + 5], s5)
                    s6, s7 = fma(w, values[u, f + 6], s6), fma(w, values[u, f + 7], s7)
                for offset, vector in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                    store(sums, (f + offset) * LANES, vector)
            for index in range(min(LANES, nodes - block * LANES)):
                node = graph.nodes[block * LANES + index]
                empty[node, head] = not attending >> index & 1
                for f in range(features):
                    out[node, head, f] = sums[f * LANES + index]


@jit.serial
def backward(graph: Any, job: Any, grad: Any, sums: Any, thread: int, threads: int) -> None:
    """Add the gradients of the values and of the coefficients to ``sums``, a copy a thread."""
    workspace = _workspace(graph, job)
    _, weights, dropped, live, lengths = workspace
    values, (nodes, heads, features) = job.values, grad.shape
    width, count = values.shape[1], job.coefficients.shape[1]
    value_grad, coefficient_grad = sums[0][thread], sums[1][thread]
    by_row, by_feature = (
        aligned(graph.weights, width * LANES),
        aligned(graph.weights, width * LANES),
    )
    for block in range(thread, len(job.places) - 1, threads):
        terms, step = _score(graph, job, block, workspace)
        first = graph.start[block * LANES]
        for head in range(heads):
            _softmax(job, block, head, workspace)
            by_row[:], by_feature[:] = 0, 0
            for index in range(min(LANES, nodes - block * LANES)):
                for f in range(features):
                    upstream = grad[graph.nodes[block * LANES + index], head, f]
                    by_row[index * width + f] = by_feature[f * LANES + index] = upstream
            average = splat(values, 0)
            for entry in range(lengths[head]):
                u = first + live[head, entry]
                for f in range(0, width, LANES):
                    even, odd = load(value_grad, u * width + f), splat(values, 0)
                    for index in range(0, LANES, 2):
                        at = np.uint64(entry * LANES + index)
                        even = fma(load(by_row, index * width + f), dropped[at], even)
                        odd = fma(load(by_row, (index + 1) * width + f), dropped[at + _ONE], odd)
                    store(value_grad, u * width + f, even + odd)
                even = odd = splat(values, 0)
                for f in range(0, features, 2):
                    even = fma(load(by_feature, f * LANES), values[np.uint64(u), f], even)
                    odd = fma(load(by_feature, (f + 1) * LANES), values[np.uint64(u), f + 1], odd)
                pull = (even + odd) * load(dropped, entry * LANES)
                store(dropped, entry * LANES, pull)
                average = average + pull
            for entry in range(lengths[head]):  # Through the softmax, to the gradient of ψ.
                weight = load(weights, (head * live.shape[1] + entry) * LANES)
                store(dropped, entry * LANES, load(dropped, entry * LANES) - weight * average)
            for term in range(count):
                product = splat(values, 0)
                for entry in range(lengths[head]):
                    basis = load(terms, term * step + live[head, entry] * LANES)
                    product = fma(load(dropped, entry * LANES), basis, product)
                coefficient_grad[head, term] += total(product)
