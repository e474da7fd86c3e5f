"""Runs that measure a two-hop model: the authors' own weights, or ours retrained.

A run's settings name a ``probe``, and either the ``weights`` file and its ``order`` or the
``model`` to train. Records have the layouts of :mod:`.node` and :mod:`.probes` where they can.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gnan_lib.datasets.authors import authors_file, plotted
from gnan_lib.nn.two_hop import TwoHopGNAN
from gnan_lib.spectral.two_hop import Pairs, TwoHopAttention, directed_walk
from gnan_lib.study.runners.node import predicted, problem_of
from gnan_lib.study.runners.probes import check_node, head_scores, neighbourhood, trained_model
from gnan_lib.study.spec import Outcome, RunSpec
from gnan_lib.training import node
from gnan_lib.training.ablations import OnlyHeads
from gnan_lib.training.problem import Problem


def _layers(model: TwoHopGNAN, problem: Problem) -> list[dict[str, Any]]:
    """By head: the filter as learned, the mix that is applied, and where attention goes."""
    attentions = model.attend(problem.listed_edges, problem.nodes)
    facts = (
        {"coefficients": model.coefficients(layer), "mix": model.mix(layer).T}
        | attention.summary()._asdict()
        for layer, attention in zip(model.layers, attentions, strict=True)
    )
    return [{name: node.rounded(value) for name, value in each.items()} for each in facts]


def corrected(
    model: TwoHopGNAN, edge_index: Tensor, nodes: int, scale: float
) -> list[TwoHopAttention]:
    """Each layer's attention if the loop made the true T_k, with ``scale`` in place of √N."""
    walk = torch.from_numpy(directed_walk(edge_index, nodes).toarray())
    identity = torch.eye(nodes, dtype=walk.dtype)
    terms = [identity, shifted := 2 * (identity - walk) / model.lambda_max - identity]
    while len(terms) <= model.order:
        terms.append(2 * shifted @ terms[-1] - terms[-2])
    reach = torch.linalg.matrix_power(identity + walk, model.order) > 0
    offsets, weight = functional.pad(reach.sum(1).cumsum(0), (1, 0)), model.first.weight
    rows, columns = reach.nonzero().T.contiguous().to(weight.device)
    pairs = Pairs(offsets.to(weight.device), rows, columns, torch.stack(terms, 2)[reach].to(weight))
    return [TwoHopAttention(pairs, scale * model.coefficients(each).T) for each in model.layers]


def scores(model: TwoHopGNAN, problem: Problem) -> Outcome:
    """Tables 2 and 3, the test predictions behind Figure 2, and every head."""
    logits = model(problem.x, problem.listed_edges)
    loss = float(functional.cross_entropy(logits[problem.val], problem.labels[problem.val]))
    details = {**predicted(logits, problem), "layers": _layers(model, problem)}
    return Outcome(node.score(node.Trained(model, logits, 1, [(loss, 0)]), problem), details)


def recurrence(model: TwoHopGNAN, problem: Problem) -> Outcome:
    """Test accuracy as trained, then with the loop, √N and direction undone, one after another."""
    logits = {"test_accuracy": model(problem.x, problem.listed_edges)}
    steps = {
        "corrected_loop": (problem.listed_edges, math.sqrt(problem.nodes)),
        "unscaled": (problem.listed_edges, 1.0),
        "undirected": (problem.edge_index, 1.0),
    }
    for name, (edges, scale) in steps.items():
        logits[name] = model.propagate(problem.x, corrected(model, edges, problem.nodes, scale))
    return Outcome({name: node.accuracy(each, problem) for name, each in logits.items()})


def heads(model: TwoHopGNAN, problem: Problem) -> Outcome:
    """Table 4: test accuracy with only each head of the first layer, and with all but each.

    A removed head has ψ = 0, and so attends evenly; under ``silenced`` its weights are zero.
    """
    first, *later = model.attend(problem.listed_edges, problem.nodes)
    details = head_scores(model, problem, later, lambda kept: replace(first, mix=first.mix * kept))
    details["silenced"] = head_scores(model, problem, later, partial(OnlyHeads, first))
    intact = node.accuracy(model(problem.x, problem.listed_edges), problem)
    return Outcome({"test_accuracy": intact}, details)


class _WithGap(nn.Module):
    """A filter that is zero at the sample points within a band. One beyond 2 lies in no band."""

    def __init__(self, whole: nn.Module, low: float, high: float) -> None:
        super().__init__()
        self.whole, self.low, self.high = whole, low, high

    def forward(self, frequencies: Tensor) -> Tensor:
        within = (frequencies >= self.low) & (frequencies < self.high)
        return torch.where(within, 0, self.whole(frequencies))


def bands(model: TwoHopGNAN, problem: Problem, bands: list[list[float]]) -> Outcome:
    """Figures 4 and 5: test accuracy without each band, as the authors removed one.

    λmax decides which band a sample point falls in, and theirs was an estimate that they did not
    store. So this is measured at 2.02 and at 1.01 times the graph's largest eigenvalue.
    """
    edges, whole = problem.listed_edges, model.first.filter
    intact = node.accuracy(model(problem.x, edges), problem)
    largest = abs(1 - np.linalg.eigvals(directed_walk(edges, problem.nodes).toarray())).max()
    details: dict[str, Any] = {
        "lambda_max": [model.lambda_max, round(1.01 * min(float(largest), 2), 3)]
    }

    def without(band: list[float], lambda_max: float) -> float:
        model.lambda_max, model.first.filter = lambda_max, _WithGap(whole, *band)
        return round(node.accuracy(model(problem.x, edges), problem), 6)

    details["accuracy"] = [[without(band, top) for band in bands] for top in details["lambda_max"]]
    return Outcome({"test_accuracy": intact}, details)


def ego(model: TwoHopGNAN, problem: Problem, centre: int, radius: int) -> Outcome:
    """Figure 1, and every head."""
    check_node(problem, centre)
    matrices = (each.matrix() for each in model.attend(problem.listed_edges, problem.nodes))
    details = neighbourhood(problem, centre, radius, matrices)
    return Outcome({}, {**details, "layers": _layers(model, problem)})


_PROBES: dict[str, Callable[..., Outcome]] = {
    probe.__name__: probe for probe in (scores, recurrence, heads, bands, ego)
}


@torch.no_grad()
def run(spec: RunSpec, device: torch.device) -> Outcome:
    """The probe that ``spec`` names, which takes its remaining settings."""
    options = dict(spec.settings)
    if (probe := options.pop("probe")) == "plotted":
        return Outcome({}, plotted(spec.dataset))
    model = TwoHopGNAN.from_checkpoint(authors_file(options.pop("weights")), options.pop("order"))
    return _PROBES[probe](model.to(device), problem_of(spec, device), **options)


def retrained(spec: RunSpec, device: torch.device) -> Outcome:
    """The same probes, of a model that is trained as its run in Table 2 is."""
    options = {name: spec.settings[name] for name in spec.settings.keys() - {"probe", "model"}}
    problem = problem_of(spec, device)
    check_node(problem, options.get("centre", 0))
    model = trained_model(spec, problem, TwoHopGNAN)
    return _PROBES[spec.settings["probe"]](model, problem, **options)
