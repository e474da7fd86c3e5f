"""Direction and weights, from a reader's files and objects to a saved model."""

import csv

import networkx as nx
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.utils import to_networkx
from typer.testing import CliRunner

from gnan_lib import fit
from gnan_lib.cli import app
from gnan_lib.datasets.objects import as_graph
from gnan_lib.datasets.sheets import read_graph
from gnan_lib.errors import DataError
from gnan_lib.training.fit import load

QUICK = {"max_epochs": 40, "device": "cpu"}


def planted(telling):
    """Neighbours are of any class, and features say little. Direction or weight tells the rest."""
    draws, y = torch.Generator().manual_seed(0), torch.arange(300) % 3
    edge_index = torch.randint(300, (2, 3000), generator=draws)
    x = torch.randn(300, 4, generator=draws) + 0.8 * torch.eye(3, 4)[y]
    source, target = y[edge_index]
    if telling == "weighted":
        return Data(x, edge_index, y=y, edge_weight=torch.where(source == target, 20.0, 1.0))
    return Data(x, edge_index.where((source + 1) % 3 == target, edge_index.flip(0)), y=y)


@pytest.mark.parametrize(
    ("method", "telling"),
    [(m, t) for m in ("gnan-plus", "deep-gcn") for t in ("directed", "weighted")],
)
def test_what_tells_is_used_saved_and_worth_having(method, telling, tmp_path):
    data = planted(telling)
    fitted, blind = (fit(data, method, **QUICK, **off) for off in ({}, {telling: False}))
    assert [name for name in ("directed", "weighted") if fitted.settings.get(name)] == [telling]
    assert fitted.metrics["test_accuracy"] > blind.metrics["test_accuracy"] + 0.15
    fitted.save(tmp_path)
    assert_close(load(tmp_path, data, device="cpu").probabilities, fitted.probabilities)
    network = to_networkx(data, to_undirected=True)
    nx.set_node_attributes(network, dict(enumerate(data.x.tolist())), "x")
    with (
        pytest.raises(ValueError, match="reads edge weights, and this graph has none")
        if telling == "weighted"
        else pytest.warns(UserWarning, match="every edge here goes both ways")
    ):
        load(tmp_path, network, device="cpu")


def test_gnan_k_gets_weights_and_says_that_it_gets_no_direction():
    data = planted("weighted")
    with pytest.warns(UserWarning, match="GNAN-K does not read the edges' direction."):
        fitted = fit(data, max_epochs=2, device="cpu")
    source, target = data.y[fitted.problem.edge_index]
    assert (fitted.problem.edge_weight >= 20).equal(source == target)
    plain = fitted.model(fitted.problem.x, fitted.problem.edge_index)
    assert not torch.allclose(plain.softmax(1), fitted.probabilities, atol=1e-4)


def test_idle_weights_are_not_needed_again(tmp_path):
    data = planted("directed")
    fitted = fit(data.clone().update({"edge_weight": torch.rand(3000)}), "gnan-plus", **QUICK)
    fitted.save(tmp_path)
    assert_close(load(tmp_path, data, device="cpu").probabilities, fitted.probabilities)


def links(graph):
    edge_index, weights, direction = graph.links
    values = [1] * edge_index.size(1) if weights is None else weights.tolist()
    return dict(zip(map(tuple, edge_index.T.tolist()), values, strict=True)), direction


def test_networkx_graphs_keep_their_kind_and_parallel_edges_add_up():
    edges = [(0, 1, {"weight": 2}), (0, 1, {"weight": 3}), (1, 2, {"since": 1}), (2, 2, {})]
    graph = as_graph(nx.MultiDiGraph(edges))
    assert links(graph) == ({(0, 1): 5, (1, 2): 1}, "given")
    assert graph.notes == ["Of the edges' attributes, only 'weight' is read, not ['since']."]
    both_ways = {(0, 1): 5, (1, 0): 5, (1, 2): 1, (2, 1): 1}
    assert links(as_graph(nx.MultiGraph(edges))) == (both_ways, "none")
    signed = as_graph(nx.Graph([("a", "b", {"weight": -1})]))
    assert signed.links.weights is None
    assert signed.notes[0].startswith("Edge ('a', 'b'): the weight is -1")


@pytest.fixture
def read(tmp_path):
    def call(edges, **options):
        (tmp_path / "nodes.csv").write_text("id,label\n10,a\n30,b\n9,a\n")
        (tmp_path / "edges.csv").write_text(edges)
        return read_graph(tmp_path / "edges.csv", tmp_path / "nodes.csv", "label", **options)

    return call


@pytest.mark.parametrize(
    ("edges", "options"),
    [
        ("Weight,from,to\n1.5,10,30\n1,10,30\n4,30,10\n", {}),
        ("10 30 2.500\n30 10 4\n", {}),
        ("from;to;sum;day\n10;30;2,5;1\n30;10;4;2\n", {"weight": "sum"}),
        ("10,30,7,2.5\n30,10,7,4\n", {"weight": 4}),
    ],
)
def test_the_column_of_weights_is_found_or_named(read, edges, options):
    graph = read(edges, **options)
    assert links(graph) == ({(0, 1): 2.5, (1, 0): 4}, "given")
    assert any("not used" in note for note in graph.notes) == bool(options)


@pytest.mark.parametrize("cell", ["-2", "", "many"])
def test_bad_weights_are_left_out_with_a_note_or_refused_if_named(read, cell):
    edges = f"from,to,weight\n10,30,1\n30,9,{cell}\n"
    assert read(edges).links.weights is None
    assert "row 3: the weight is" in " ".join(read(edges).notes)
    with pytest.raises(DataError, match=r"edges\.csv, row 3: the weight is"):
        read(edges, weight="weight")
    with pytest.raises(DataError, match="no column 'to' beside the ends"):
        read(edges, weight="to")


@pytest.mark.parametrize(
    ("edges", "direction"),
    [
        ("10,30\n30,9\n", "sorted"),
        ("9,10\n10,30\n9,30\n", "sorted"),
        ("9,10\n10,30\n30,9\n", "given"),
        ("9,10\n10,9\n", "none"),
    ],
)
def test_edges_that_merely_follow_the_nodes_order_have_no_direction_to_trust(
    read, edges, direction
):
    assert read(edges).links.direction == direction


def test_the_commands_say_what_they_used_and_remember_the_column(tmp_path):
    data, files = planted("weighted"), []
    nodes = zip(range(300), *data.x.T.tolist(), data.y.tolist(), strict=True)
    edges = zip(*data.edge_index.tolist(), data.edge_weight.tolist(), strict=True)
    tables = {"nodes": [["id", *"abcd", "y"], *nodes], "edges": [["to", "from", "sum"], *edges]}
    for name, rows in tables.items():
        with (tmp_path / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        files += [f"--{name}", str(tmp_path / f"{name}.csv")]
    options = ["--label", "y", "--weight", "sum", "--runs", "1", "-p", "max_epochs", "10"]
    said = CliRunner().invoke(app, ["fit", *files, "--out", str(tmp_path / "out"), *options]).output
    for line in ("Edge weights: used by GNAN+, GNAN-K, GCN.", "Edge direction: read, but not used"):
        assert line in said
        assert line in (tmp_path / "out" / "report.html").read_text("utf-8")
    again = ["predict", str(tmp_path / "out"), *files, "--out", str(tmp_path / "new")]
    assert "The model uses the edges' weights." in CliRunner().invoke(app, again).output
    before, after = (
        [row["p(0)"] for row in csv.DictReader(path.read_text("utf-8").splitlines())]
        for path in (tmp_path / "out/predictions.csv", tmp_path / "new/predictions.csv")
    )
    assert before == after
    (tmp_path / "edges.csv").write_text("from,to\n1,2\n")
    assert "there is no column 'sum'" in CliRunner().invoke(app, again).output
