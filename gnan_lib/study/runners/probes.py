"""Runs that measure a graph or a trained GNAN, so that figures redraw without data or weights.

A probe's settings hold the model's under ``model``. Trained weights are cached, so another
band, head or node does not retrain.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import networkx as nx
import torch
from torch import Tensor

from gnan_lib.datasets.authors import listed_edges
from gnan_lib.datasets.node import MASKS, load_graph, node_homophily
from gnan_lib.nn.gnan import GNAN, attend
from gnan_lib.nn.two_hop import TwoHopGNAN
from gnan_lib.spectral.attention import Attention
from gnan_lib.study.model_cache import load_or_train
from gnan_lib.study.runners.node import problem_of
from gnan_lib.study.spec import Outcome, RunSpec
from gnan_lib.training import node
from gnan_lib.training.ablations import BandAblation, OnlyHeads, in_band
from gnan_lib.training.problem import Problem, build_model

SAMPLED_ROWS = 1000
Model = TypeVar("Model", GNAN, TwoHopGNAN)


def statistics(spec: RunSpec, device: torch.device) -> Outcome:
    """Table 1's columns, and the β_v of the first split's test nodes (None if isolated)."""
    data = load_graph(spec.dataset)
    homophily = node_homophily(data.edge_index, data.y)
    tested = homophily[data.test_mask[:, 0]].tolist()
    details = {
        "nodes": len(data.x),
        "edges": data.edge_index.size(1) // 2,
        "features": data.x.size(1),
        "class_sizes": data.y.bincount().tolist(),
        "isolated": int(homophily.isnan().sum()),
        "split_sizes": [int(data[mask][:, 0].sum()) for mask in MASKS],
        "homophily_histogram": homophily[~homophily.isnan()].histc(10, 0, 1).int().tolist(),
        "test_homophily": [None if value != value else round(value, 4) for value in tested],
    }
    return Outcome({"homophily": float(homophily.nan_to_num().mean())}, details)


def structure(spec: RunSpec, device: torch.device) -> Outcome:
    """Labels, and each node's targets as the files list them, for a page to work out attention.

    The graph is whole: ψ depends on every degree within ``order`` hops, and that is most of it.
    """
    labels = problem_of(spec, device).labels.tolist()
    links: list[list[int]] = [[] for _ in labels]
    for source, target in listed_edges(spec.dataset).unique(dim=1).T.tolist():
        links[source].append(target)
    return Outcome({}, {"labels": labels, "links": links})


def trained_model(spec: RunSpec, problem: Problem, kind: type[Model]) -> Model:
    """The probe's model, in evaluation mode: from the local cache, or trained and cached now."""
    training = replace(spec, task="node", settings=spec.settings["model"])
    model = build_model(training.method, training.settings, problem)
    assert isinstance(model, kind)
    load_or_train(model, training.key, lambda: node.train(model, problem, training.settings))
    return model.eval().requires_grad_(False)


def _intact(model: GNAN, problem: Problem) -> dict[str, float]:
    return {"test_accuracy": node.accuracy(model(problem.x, problem.edge_index), problem)}


def bands(spec: RunSpec, device: torch.device) -> Outcome:
    """Test accuracy without each of ``settings["bands"]``, under both conventions for its ends."""
    problem = problem_of(spec, device)
    model = trained_model(spec, problem, GNAN)
    ablation = BandAblation(model.layers[0], problem.edge_index, problem.nodes)
    _, *later = attend(model.layers, problem.edge_index, problem.nodes)
    frequencies = ablation.spectrum.frequencies

    def without(removed: Tensor) -> dict[str, float]:
        attention = ablation.attention(removed)
        logits = model.propagate(problem.x, [attention, *later])
        own = attention.matrix().to_dense().diagonal(dim1=1, dim2=2).mean()
        shares = {
            "accuracy": node.accuracy(logits, problem),
            "self": float(own),
            "spectrum": float(removed.double().mean()),
        }
        return {name: round(share, 4) for name, share in shares.items()}

    details: dict[str, Any] = {"none": without(torch.zeros_like(frequencies, dtype=torch.bool))}
    for closed in ("left", "right"):
        masks = [in_band(frequencies, low, high, closed) for low, high in spec.settings["bands"]]
        results = [without(mask) for mask in masks]
        details[closed] = {name: [result[name] for result in results] for name in details["none"]}
    return Outcome(_intact(model, problem), details)


def head_scores(
    model: GNAN | TwoHopGNAN,
    problem: Problem,
    later: Sequence[Attention],
    only: Callable[[Tensor], Attention],
) -> dict[str, Any]:
    """Test accuracy with only each head of the first layer, and with all but each.

    Args:
        later: The other layers' attention.
        only: Gives the first layer's, from a mask of the heads to keep.
    """

    def score(kept: Tensor) -> float:
        return round(node.accuracy(model.propagate(problem.x, [only(kept), *later]), problem), 6)

    each = torch.eye(model.layers[0].heads, dtype=torch.bool, device=problem.labels.device)
    return {"keep_one": list(map(score, each)), "drop_one": list(map(score, ~each))}


def heads(spec: RunSpec, device: torch.device) -> Outcome:
    """Table 4, and the filters behind it."""
    problem = problem_of(spec, device)
    model = trained_model(spec, problem, GNAN)
    first, *later = attend(model.layers, problem.edge_index, problem.nodes)
    details = head_scores(model, problem, later, partial(OnlyHeads, first))
    details["layers"] = node.describe_layers(model, problem)
    return Outcome(_intact(model, problem), details)


def check_node(problem: Problem, centre: int) -> None:
    """Refuse a node that the graph lacks, before any training."""
    if not 0 <= centre < problem.nodes:
        raise ValueError(f"{problem.name} has nodes 0 to {problem.nodes - 1}, not {centre}.")


def neighbourhood(
    problem: Problem, centre: int, radius: int, matrices: Iterable[Tensor]
) -> dict[str, Any]:
    """The nodes near ``centre``, and its row of each layer's attention matrix: a row a head."""
    graph = nx.empty_graph(problem.nodes)
    graph.add_edges_from(problem.edge_index.T.tolist())
    distance = nx.single_source_shortest_path_length(graph, centre, radius)
    members, row = list(distance), problem.labels.new_tensor([centre])
    weights = torch.cat([each.index_select(1, row).to_dense()[:, 0].cpu() for each in matrices])
    # The last bin is everything beyond the radius, other components included.
    bins = torch.tensor([distance.get(other, radius + 1) for other in graph])
    by_hop = torch.zeros(len(weights), radius + 2).index_add(1, bins, weights)
    return {
        "nodes": members,
        "hops": list(distance.values()),
        "labels": problem.labels[members].tolist(),
        "edges": sorted(graph.subgraph(members).edges),
        "attention": node.rounded(weights[:, members], 3),
        "by_hop": node.rounded(by_hop, 3),
    }


def ego(spec: RunSpec, device: torch.device) -> Outcome:
    """Figure 1, and the filters behind it."""
    problem = problem_of(spec, device)
    check_node(problem, centre := spec.settings["node"])
    model = trained_model(spec, problem, GNAN)
    matrices = (layer.attention(problem.edge_index, problem.nodes) for layer in model.layers)
    details = neighbourhood(problem, centre, spec.settings["radius"], matrices)
    details["layers"] = node.describe_layers(model, problem)
    return Outcome(_intact(model, problem), details)


def candidates(spec: RunSpec, device: torch.device) -> Outcome:
    """A model trained with ``candidates``, and how far its attention is from exact attention.

    Both use the trained filters. The distance is total variation, over a seeded sample of rows.
    """
    problem = problem_of(spec, device)
    model = trained_model(spec, problem, GNAN)
    generator = torch.Generator().manual_seed(spec.seed)
    rows = torch.randperm(problem.nodes, generator=generator)[:SAMPLED_ROWS].to(device)

    def sampled() -> list[Tensor]:
        attentions = attend(model.layers, problem.edge_index, problem.nodes)
        return [attention.matrix().index_select(1, rows).coalesce() for attention in attentions]

    metrics, approximate = _intact(model, problem), sampled()
    for layer in model.layers:
        layer.candidates = None
    distances = [
        round(
            float((near - exact).coalesce().values().abs().sum()) / (2 * len(near) * len(rows)), 5
        )
        for near, exact in zip(approximate, sampled(), strict=True)
    ]
    return Outcome(metrics, {"total_variation": distances})


def density(spec: RunSpec, device: torch.device) -> Outcome:
    """A fixed number of timed epochs, and the first layer's density at the reported one.

    A threshold near float32's rounding selects noise, so GNAN-T trains in float64 here, and the
    density that the same weights give in float32 is recorded too.
    """
    settings, precise = spec.settings, "threshold" in spec.settings
    dtype = torch.float64 if precise else torch.float32
    problem = problem_of(spec, device, dtype)
    model, warm = (build_model(spec.method, settings, problem).to(dtype) for _ in range(2))
    assert isinstance(model, GNAN)
    # A throwaway model compiles the kernels and makes the basis, which the timed one then shares.
    list(islice(node.epochs(warm, problem, settings), 2))
    start = time.perf_counter()
    trained = node.train(model, problem, settings)
    details = {"epoch_seconds": round((time.perf_counter() - start) / len(trained.history), 5)}
    metrics = node.score(trained, problem)
    for name, precision in {"density": dtype, "density_float32": torch.float32}.items():
        shares = node.describe_layers(model.to(precision), problem)[0]["density"]
        details[name] = sum(shares) / len(shares)
    return Outcome(metrics, details, "float64" if precise else "float32")
