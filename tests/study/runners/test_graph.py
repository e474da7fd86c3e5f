from dataclasses import replace

import networkx as nx
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx

from gnan_lib.bench import graph as bench
from gnan_lib.datasets import tu
from gnan_lib.errors import StudyError
from gnan_lib.methods import GRAPH_METHODS
from gnan_lib.nn.graph_collection import GraphCollection
from gnan_lib.study.execute import execute
from gnan_lib.study.experiments import graph as experiments
from gnan_lib.study.runners.graph import train_run
from gnan_lib.training.graph import predict
from gnan_lib.training.runtime import repeatable

CPU = torch.device("cpu")


@pytest.fixture
def graphs(monkeypatch):
    """Stars and rings with the same features: only the edges tell them apart."""
    shapes = [(nx.star_graph(5 + g % 7), nx.cycle_graph(6 + g % 7))[g % 2] for g in range(200)]
    collection = GraphCollection.from_graphs(
        Data(torch.ones(len(s), 1), from_networkx(s).edge_index, y=torch.tensor([g % 2]))
        for g, s in enumerate(shapes)
    )
    monkeypatch.setattr(tu, "load", lambda dataset: collection)
    return collection


def spec_of(method="self-attention", **parameters):
    parameters = {"epochs": 12, "lr": 5e-3, **parameters}
    return experiments.classification("quick", "mutag", method, **parameters)[0].runs[0]


def test_it_learns_from_edges_and_the_blind_control_cannot(graphs):
    seeing, blind = (execute(spec_of(method), "cpu") for method in ("self-attention", "no-edges"))
    assert seeing.metrics["test_accuracy"] == 1
    assert len(set(blind.details["test_predictions"])) == 1
    labels = graphs.labels[tu.split_graphs(200, 0).test]
    assert seeing.details["test_predictions"] == labels.tolist()


def test_it_stops_early_and_goes_back_to_the_best_epoch(graphs):
    with repeatable(0, CPU):
        stopped = train_run(spec_of(epochs=60, patience=3), graphs, CPU)
    history = stopped.validation_correct
    assert stopped.best_epoch == history.index(max(history)) + 1 == len(history) - 3
    with repeatable(0, CPU):
        short = train_run(spec_of(epochs=stopped.best_epoch), graphs, CPU)
    states = (run.engine.model.state_dict() for run in (stopped, short))
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_test_labels_have_no_influence(graphs):
    test = tu.split_graphs(200, 0).test
    flipped = graphs.labels.index_put((test,), 1 - graphs.labels[test])
    logits = []
    for collection in (graphs, replace(graphs, labels=flipped)):
        with repeatable(0, CPU):
            logits.append(train_run(spec_of(), collection, CPU).engine.logits(test))
    assert torch.equal(*logits)


def test_divergence_is_an_error_and_not_a_score(graphs):
    trained = train_run(spec_of(epochs=1), graphs, CPU)
    trained.engine.model.head[0].bias.data.fill_(torch.nan)
    with pytest.raises(StudyError, match="diverged"):
        predict(trained.engine, trained.split.test)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("method", GRAPH_METHODS)
def test_a_run_repeats_exactly(graphs, method, device):
    first, second = (execute(spec_of(method, epochs=2), device) for _ in range(2))
    assert (first.metrics, first.details) == (second.metrics, second.details)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_the_example_follows_one_test_graph(graphs, device):
    cells = experiments.example("quick", nodes=10, epochs=1)
    shown = [execute(cell.runs[0], device).details for cell in cells]
    (graph,) = {details["graph"] for details in shown}
    assert graph in tu.split_graphs(200, 0).test
    for first, second, third in (details["kept"] for details in shown):
        assert (len(first), len(second), len(third)) == (8, 7, 6)
        assert set(third) < set(second) < set(first) < set(range(10))


def test_the_benchmark_runs_every_rival(graphs):
    rows = bench.measure(CPU, {"mutag": 1}, {"mutag": [60]})
    assert len({row["implementation"] for row in rows}) == 7
    assert [row["kind"] for row in rows] == 4 * ["epoch"] + 3 * ["layer"]
    assert rows[6]["speed_up"] == pytest.approx(
        min(rows[4]["seconds"], rows[5]["seconds"]) / rows[6]["seconds"]
    )
    assert rows[0]["implementation"] == bench.RIVAL
