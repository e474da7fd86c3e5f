"""GNAN's epoch (a training step and a validation pass) beside dense PyTorch and PyG's GAT.

Ours is the mean over a real training run, set-up included, because selection's cost depends on the
filter. A rival's cost does not, so it takes a few turns during that run and its median counts, with
no set-up.
"""

import statistics
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch_geometric.data import Batch, Data

from gnan_lib.bench.dense import DenseGNAN, PlainGAT, SparseGAT, SparseTwoHop
from gnan_lib.bench.timing import seconds
from gnan_lib.datasets.generated import block_model
from gnan_lib.datasets.node import load_graph
from gnan_lib.kernels import jit
from gnan_lib.methods import NODE_METHODS
from gnan_lib.nn.gnan import GNAN, attend
from gnan_lib.spectral.gather import SparseRows
from gnan_lib.study.experiments.node_settings import settings_for
from gnan_lib.training.node import Epoch, Stopping, epochs
from gnan_lib.training.problem import Problem, build_model

RIVAL_TURNS = 3
Row = dict[str, Any]


def warm_up(device: torch.device) -> None:
    """Compile or load every kernel, so that no measurement includes that."""
    problem = Problem.of(block_model(2 * jit.SMALL), 0, device)
    problem = replace(problem, x=SparseRows.of(problem.x.to_dense()))
    others: list[tuple[str, Row]] = [(method, {}) for method in ("gnan-k", "gnan-t", "gnan-2hop")]
    for method, changes in (*others, ("gnan-k", {"candidates": 16})):
        settings = settings_for(method, "actor", "quick", changes)
        training = epochs(build_model(method, settings, problem), problem, settings)
        next(training), next(training)


def _rivals(
    names: str, method: str, settings: Mapping[str, Any], problem: Problem
) -> dict[str, Iterator[Epoch]]:
    plain = replace(problem, x=problem.x.to_dense())
    model: Any = partial(build_model, method, settings)
    makers: dict[str, Callable[[], torch.nn.Module]] = {
        "dense": lambda: DenseGNAN(model(plain), plain.edge_index, plain.nodes),
        "sparse": lambda: SparseTwoHop(model(problem), problem.x, problem.listed_edges),
        "gat": lambda: PlainGAT(*plain.shape).to(plain.labels.device),
    }
    if isinstance(problem.x, SparseRows):
        makers["sparse-gat"] = lambda: SparseGAT(plain.x.to_dense(), plain.shape[1])
    else:  # With few zeros to skip, the dense product is the faster one.
        makers["sparse-gat"] = makers["gat"]
    makers["gcn"] = lambda: build_model("deep-gcn", NODE_METHODS["deep-gcn"].defaults, problem)
    rivals = {
        name: epochs(makers[name](), problem if name == "gcn" else plain, settings, ahead=1)
        for name in names.split()
    }
    for training in rivals.values():
        next(training)
    return rivals


def race_training(
    work: str, problem: Problem, method: str, settings: Mapping[str, Any], length: int, rivals: str
) -> list[Row]:
    """Train for ``length`` epochs, or with 0 until the run stops. Rivals take turns meanwhile."""
    torch.manual_seed(0)
    device, models = problem.labels.device, []

    def prepare() -> None:
        models.append(model := build_model(method, settings, problem))  # This calibrates GNAN+.
        if isinstance(model, GNAN):
            attend(model.layers, problem.edge_index, problem.nodes)

    set_up = seconds(prepare, device)
    # A lap must be one epoch's work, so neither side runs ahead on a GPU.
    ours = epochs(models[0], problem, settings, ahead=1)
    others = _rivals(rivals, method, settings, problem)
    laps: dict[str, list[float]] = {name: [] for name in ("ours", *others)}
    stopping, between = Stopping(100), -(-length // RIVAL_TURNS) or 100
    for epoch in range(length or settings["max_epochs"]):
        laps["ours"].append(seconds(lambda: stopping.is_best(*next(ours)[:2]), device))
        for name in others if epoch % between == 0 else ():
            laps[name].append(seconds(others[name].__next__, device))
        if stopping.done and not length:
            break
    length = len(laps["ours"])
    mean = (set_up + sum(laps["ours"])) / length
    shared = {"work": work, "graph": problem.name, "method": method}
    extras = {"epochs": length, "steady": statistics.median(laps["ours"]), "first_pass": set_up}
    rows = [{**shared, "implementation": "ours", "seconds": mean, **extras}]
    for name in others:
        theirs = statistics.median(laps[name])
        rows.append({**shared, "implementation": name, "seconds": theirs, "ratio": theirs / mean})
    return rows


def _many_small() -> Data:
    graphs = [block_model(30, features=32, degree=4, seed=seed) for seed in range(300)]
    return Batch.from_data_list(graphs)


# Work, graph, method, changes to its settings, epochs, rivals.
CASES: list[tuple[str, str, str, dict[str, Any], int, str]] = [
    ("exact", "cora", "gnan-k", {}, 500, "dense gat"),
    ("exact", "chameleon", "gnan-k", {}, 300, "dense gat"),
    ("whole run", "pubmed", "gnan-k", {"max_epochs": 2000}, 0, "gat"),
    ("exact", "cora", "gnan-t", {}, 100, "dense"),
    ("exact", "chameleon", "gnan-t", {}, 100, "dense"),
    ("candidates", "pubmed", "gnan-k", {"candidates": 64}, 100, "gat"),
    ("candidates", "physics", "gnan-k", {"candidates": 64}, 30, "gat"),
    ("other shapes", "squirrel-filtered", "gnan-k", {}, 100, "dense gat"),
    ("other shapes", "minesweeper", "gnan-k", {}, 60, "gat"),
    ("other shapes", "300 graphs of 30 nodes", "gnan-k", {}, 60, "gat"),
    ("one head", "citeseer", "gnan-k", {"heads": 1, "hidden": 32}, 100, "dense gat"),
    ("sixteen heads", "citeseer", "gnan-k", {"heads": 16, "hidden": 32}, 60, "gat"),
]


def measure(device: torch.device) -> list[Row]:
    warm_up(device)
    rows = []
    for work, graph, method, changes, length, rivals in CASES:
        generated = graph[0].isdigit()
        problem = Problem.of(_many_small() if generated else load_graph(graph), 0, device, graph)
        settings = settings_for(method, "actor" if generated else graph, "published", changes)
        rows += race_training(work, problem, method, settings, length, rivals)
    return rows
