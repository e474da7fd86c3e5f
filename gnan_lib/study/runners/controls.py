"""GNAN retrained with one ingredient taken away, to see which of them does the work."""

from dataclasses import replace

import networkx as nx
import numpy as np
import torch
from torch import Tensor, nn

from gnan_lib.datasets.generated import block_model
from gnan_lib.datasets.node import simple_edges
from gnan_lib.kernels.shortlist import Shortlist
from gnan_lib.kernels.simd import LANES
from gnan_lib.nn.gnan import GNAN, attend
from gnan_lib.spectral.attention import TopKAttention
from gnan_lib.spectral.basis import Basis
from gnan_lib.spectral.cache import GraphCache
from gnan_lib.spectral.eigen import Spectrum
from gnan_lib.spectral.filters import HeatFilter, chebyshev_response
from gnan_lib.spectral.gather import Features, pad_lanes
from gnan_lib.spectral.topk import Selector
from gnan_lib.study.runners.node import outcome, problem_of
from gnan_lib.study.spec import Outcome, RunSpec
from gnan_lib.training.ablations import in_band
from gnan_lib.training.problem import Problem, build_model


def rewired(edge_index: Tensor, nodes: int, seed: int) -> Tensor:
    """The same degrees with other neighbours, after five swaps an edge."""
    graph = nx.Graph(edge_index.T.tolist())
    swaps = 5 * graph.number_of_edges()
    nx.double_edge_swap(graph, swaps, 100 * swaps, seed)
    return simple_edges(torch.tensor(list(graph.edges)).T, nodes).to(edge_index.device)


def terms_without(basis: Basis, spectrum: Spectrum, removed: Tensor) -> Shortlist:
    """Every pair within a component, with the ``removed`` eigenvectors taken out of its terms."""
    shortlist = Shortlist.fixed(basis.graph, basis.order, basis.largest)
    graph, identity = basis.graph, torch.eye(basis.order + 1).to(spectrum.frequencies)
    polynomials = chebyshev_response(identity, spectrum.frequencies[removed]).T
    vectors = spectrum.vectors[:, removed]  # In float64, so that twins' terms round alike.
    for start in np.unique(graph.start):
        stop = graph.stop[start]
        block = basis.block(np.arange(start, stop))
        members, terms = block.columns, block.terms
        for term, values in enumerate(polynomials):
            terms[:, term] -= vectors[members] * values @ vectors[members].T
        tiles = pad_lanes(terms).unflatten(2, (-1, LANES)).transpose(1, 2).flatten(0, 1)
        first, end = shortlist.first_tile[start], shortlist.first_tile[start] + len(tiles)
        shortlist.terms[first:end] = tiles.cpu()
        positions = pad_lanes(torch.arange(start, stop))
        shortlist.positions[first * LANES : end * LANES] = positions.repeat(len(members))
    shortlist.counts[:] = graph.stop - graph.start
    return shortlist


class WithoutBand(nn.Module):
    """GNAN-K on one graph, with its first layer's response held at zero on a band throughout."""

    def __init__(self, model: GNAN, problem: Problem, low: float, high: float) -> None:
        super().__init__()
        self.model, first, self.cache = model, model.layers[0], GraphCache()
        if first.k is None or first.order is None:
            raise ValueError("Retraining without a band needs gnan-k.")
        spectrum = Spectrum(problem.edge_index, problem.nodes)
        basis = Basis(problem.edge_index, problem.nodes, first.order, first.weight.dtype)
        removed = in_band(spectrum.frequencies[:, 0], low, high)
        self.selector = Selector(basis, first.k, terms_without(basis, spectrum, removed))

    def forward(self, x: Features, edge_index: Tensor) -> Tensor:
        first, *later = self.model.layers
        coefficients = first.coefficients()
        (choice,) = self.cache.latest(None, coefficients, self.selector)
        attention = TopKAttention(choice, coefficients)
        return self.model.propagate(x, [attention, *attend(later, edge_index, x.shape[0])])


def run(spec: RunSpec, device: torch.device) -> Outcome:
    """Train ``settings["model"]`` from the same seed as its run in Table 2, under a control."""
    problem, control = problem_of(spec, device), spec.settings["control"]
    if control == "self":
        problem = replace(problem, edge_index=problem.edge_index[:, :0])
    elif control == "rewired":
        problem = replace(problem, edge_index=rewired(problem.edge_index, problem.nodes, spec.seed))
    model = build_model(spec.method, spec.settings["model"], problem)
    assert isinstance(model, GNAN)
    for layer in model.layers:
        if control == "heat":  # Scales from 1/2 to 2, or 1 for a single head.
            scales = 2 ** np.linspace(-1, 1, layer.heads) if layer.heads > 1 else np.ones(1)
            layer.filter = HeatFilter(scales.tolist()).to(device)
        elif control == "frozen":
            layer.filter.requires_grad_(False)
    bands = {"without-low": (0, 1), "without-high": (1, 2)}
    trained = WithoutBand(model, problem, *bands[control]) if control in bands else model
    return outcome(trained, problem, spec.settings["model"])


def on_block_model(spec: RunSpec, device: torch.device) -> Outcome:
    """Train on a graph generated from the seed and ``settings["graph"]``."""
    problem = Problem.of(block_model(**spec.settings["graph"], seed=spec.seed), 0, device)
    settings = spec.settings["model"]
    result = outcome(build_model(spec.method, settings, problem), problem, settings)
    return replace(result, details={"layers": result.details.get("layers", [])})
