"""The step that every graph pooling shares: which nodes stay, given their scores."""

import time
from fractions import Fraction
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from gnan_lib.kernels import graph_ties
from gnan_lib.kernels.jit import array

Sizes = TypeVar("Sizes", Tensor, np.ndarray)

FEWEST_NODES = 256
"""Smaller inputs are not worth waiting for the compiler."""
_interpreter_seconds = 0.3
"""What small ties may still spend before their kernel is compiled, or loaded from disk."""


class Graphs(NamedTuple):
    """A batch, as a pooling is given it."""

    x: Tensor
    edge_index: Tensor
    edge_attr: Tensor | None
    batch: Tensor


@cache
def _share(ratio: float) -> tuple[int, int]:
    return max(Fraction(ratio).limit_denominator(10**6), Fraction(1, 10**6)).as_integer_ratio()


def kept_count(sizes: Sizes, ratio: float) -> Sizes:
    """⌈ratio · n⌉ for each size n, in integers: in floats, 0.55 · 100 rounds up to 56."""
    kept, of = _share(ratio)
    return (sizes * kept + (of - 1)) // of


@torch.compiler.disable
def select_nodes(score: Tensor, size: Tensor, graphs: Graphs, ratio: float) -> Tensor:
    """The best ⌈ratio · n⌉ nodes of each graph, best first.

    Args:
        size: The size of the terms that each score sums, ``[N]``. It says which scores tie.
        graphs: Their features and edges settle a tie at the cut.
    """
    given = (None if part is None else part.detach() for part in (score, size, *graphs))
    return _Selection.apply(ratio, *given)


class _Selection(torch.autograd.Function):
    """Inside a ``Function``, NumPy can read even the tensors of a ``torch.func`` transform."""

    @staticmethod
    def forward(*inputs: Any) -> Tensor:
        ratio, score, size, *graphs = inputs
        return _select(score, size, Graphs(*graphs), ratio)

    @staticmethod
    def setup_context(*_: Any) -> None:
        pass


def _select(score: Tensor, size: Tensor, graphs: Graphs, ratio: float) -> Tensor:
    dtype = torch.promote_types(score.dtype, torch.float32)
    score = score.to(dtype)
    slack = (graph_ties.ROUNDING * torch.finfo(dtype).eps * size.to(dtype)).nan_to_num(posinf=0)
    order = score.argsort(descending=True, stable=True)
    graph, by_graph = graphs.batch[order].sort(stable=True)
    order = order[by_graph]
    start = torch.searchsorted(graph, graph)
    sizes = torch.searchsorted(graph, graph, right=True) - start
    rank, keep = torch.arange(len(graph), device=graph.device) - start, kept_count(sizes, ratio)
    (cuts,) = torch.where(rank == keep)
    last = order[cuts - 1]
    cuts = cuts[score[order[cuts]] >= score[last] - slack[last]]
    if len(cuts):
        tied = array(torch.stack([start[cuts], sizes[cuts], keep[cuts]], dim=1).cpu())
        values = (array(value.to("cpu", dtype)) for value in (score, slack, graphs.x))
        settled, edges = order.cpu(), array(graphs.edge_index.to("cpu", torch.int64))
        settle_ties(settled.numpy(), tied, *values, edges, edge_attr=graphs.edge_attr)
        order = settled.to(order.device)
    return order[rank < keep]


def settle_ties(order: np.ndarray, *arrays: np.ndarray, edge_attr: Tensor | None) -> None:
    """Call ``graph_ties.settle_batch``: as plain Python, while that is the quicker way."""
    global _interpreter_seconds
    attributes = None
    if edge_attr is not None and edge_attr.numel():
        rounded = edge_attr.is_floating_point() and edge_attr.dtype != torch.float64
        dtype = torch.float32 if rounded else torch.float64
        attributes = array(edge_attr.to("cpu", dtype).reshape(len(edge_attr), -1))
    if len(order) >= FEWEST_NODES or _interpreter_seconds < 0:
        graph_ties.settle_batch(order, *arrays, attributes)
        return
    start, scope = time.perf_counter(), dict(vars(graph_ties))
    for name, kernel in vars(graph_ties).items():
        if hasattr(kernel, "py_func"):
            scope[name] = FunctionType(kernel.py_func.__code__, scope)
    with np.errstate(all="ignore"):  # The hash overflows on purpose.
        scope["settle_batch"](order, *arrays, attributes)
    _interpreter_seconds -= time.perf_counter() - start
