"""The records of the authors' weights against the paper, and the code that makes them."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gnan_lib import paths
from gnan_lib.datasets import authors as files
from gnan_lib.datasets.generated import block_model
from gnan_lib.errors import DataError
from gnan_lib.nn.two_hop import TwoHopGNAN
from gnan_lib.study import catalog
from gnan_lib.study.execute import execute
from gnan_lib.study.experiments.authors import (
    authors_figures,
    authors_scores,
    ladder,
    reach,
    retrained_figures,
)
from gnan_lib.study.experiments.gnan import node_classification, sparsity, threshold_choices
from gnan_lib.study.experiments.node_settings import CITATION, PAPER_GRAPHS, WEBKB
from gnan_lib.study.gnan_frames import head_changes, reported_head_changes
from gnan_lib.study.results import Results
from gnan_lib.study.runners import node as runner
from gnan_lib.study.runners.authors import corrected
from gnan_lib.study.store import Store
from gnan_lib.training.problem import Problem, build_model

STORE, CPU = Store(paths.PUBLISHED), torch.device("cpu")


@pytest.fixture(scope="module")
def records():
    return Results.read([*authors_scores(), *authors_figures()], STORE).by_cell


def test_the_weights_give_the_papers_cells():
    cells = {(c["dataset"], c["metric"]): c for c in catalog.published_cells("gnan-authors")}
    micro = {graph: cells[graph, "micro-f1"] for graph in (*CITATION, *WEBKB)}
    assert [round(c["mean"], 1) for c in micro.values()] == [87.5, 80.5, 90.3, 82.7, 85.1, 85.9]
    assert [c["paper"] for c in micro.values()] == [87.5, 79.0, 89.9, 82.7, 85.1, 85.9]
    assert [round(micro[graph]["std"], 1) for graph in WEBKB] == [8.3, 5.7, 3.8]
    for graph in ("cora", *WEBKB):
        assert round(cells[graph, "macro-f1"]["mean"], 1) == cells[graph, "macro-f1"]["paper"]


def test_the_weights_give_table_4_to_within_a_node(records):
    gaps = np.concatenate(
        [
            head_changes(records[graph, "heads"], kind)[0] - reported_head_changes(graph, kind)
            for graph in CITATION
            for kind in ("keep-one", "drop-one")
        ]
    )
    assert (len(gaps), np.count_nonzero(gaps.round(2)), abs(gaps).max().round(2)) == (76, 1, 0.1)


def test_the_weights_give_figures_2_and_4(records):
    beta = np.array(records["citeseer", "statistics"][0].details["test_homophily"], dtype=float)
    right = np.array(list(records["citeseer", "gnan-2hop"][0].details["test_correct"]), dtype=int)
    series = records["citeseer", "plotted"][0].details["series"][-1]
    assert right[~(beta > 0.1)].mean() == pytest.approx(series[0], abs=1e-4)
    for layers in (1, 2):
        runs = records["wisconsin", f"bands {layers}"]
        ours = np.mean([[r.metrics["test_accuracy"], *r.details["accuracy"][0]] for r in runs], 0)
        theirs = records["wisconsin", "plotted"][0].details[str(layers)]
        assert ours == pytest.approx(theirs, abs=1.01 / 510)  # One test node, on one split.


@pytest.mark.parametrize(
    "cell",
    [
        ("wisconsin", "gnan-2hop"),
        ("wisconsin", "recurrence"),
        ("wisconsin", "bands 2"),
        ("citeseer", "heads"),
        ("citeseer", "ego"),
        ("citeseer", "plotted"),
        ("texas", "plotted"),
    ],
)
def test_a_record_is_what_the_files_give(records, needs_data, cell):
    record = records[cell][0]
    for folder in ("asgat", "WebKB", "Planetoid"):
        needs_data(folder)
    if cell[0] == "texas" and not (paths.raw_dir() / "asgat/webkb/plot_freq_ablation.py").exists():
        pytest.skip("needs the authors' plotting script")
    fresh = execute(record.spec, "cpu")
    # Another processor may round one node's ψ to the other side of zero.
    assert fresh.metrics == pytest.approx(record.metrics, abs=0.02)
    for name in record.details.keys() - {"layers", "silenced", "test_correct", "labels", "edges"}:
        np.testing.assert_allclose(fresh.details[name], record.details[name], atol=0.02)


def test_the_retrained_figures_come_from_table_2s_own_runs():
    probed = Results.read(retrained_figures(), STORE)
    table = Results.read(node_classification(methods="gnan-2hop"), STORE)
    for graph, label in [
        ("cora", "heads"),
        ("citeseer", "heads"),
        *((g, "bands 2") for g in WEBKB),
    ]:
        ours = [r.metrics["test_accuracy"] for r in probed.records(graph, label)]
        assert ours
        assert ours == [r.metrics["test_accuracy"] for r in table.records(graph)][: len(ours)]


def test_the_paper_profile_leaves_no_cell_out():
    for define in (reach, threshold_choices, ladder):
        graphs = [*PAPER_GRAPHS, "cornell-2022"] if define is threshold_choices else PAPER_GRAPHS
        assert {(c.dataset, len(c.runs)) for c in define("paper")} == {(g, 10) for g in graphs}
    assert {len(c.runs) for c in retrained_figures("paper") if c.method != "ego"} == {10}
    timed = {(len(c.runs), c.runs[0].settings["max_epochs"]) for c in sparsity("paper")}
    assert timed == {(5, 500)}


def test_the_reach_comparison_changes_the_order_alone_and_that_ends_at_two_hops():
    far, near = Results.read(reach(graphs="texas", methods="gnan-k"), STORE).by_cell.values()
    for whole, held in zip(far, near, strict=True):
        assert held.spec == replace(whole.spec, settings={**whole.spec.settings, "order": 2})
        assert not any(
            any(head[3:]) for layer in held.details["layers"] for head in layer["by_hop"]
        )


def test_an_altered_or_unknown_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("GNAN_DATA", str(tmp_path))
    name = "citation/model/best_PubMed_gpu.pkl"
    (tmp_path / "raw/asgat" / name).parent.mkdir(parents=True)
    (tmp_path / "raw/asgat" / name).write_bytes(b"other weights")
    with pytest.raises(DataError, match="altered"):
        files.authors_file(name)
    with pytest.raises(ValueError, match="Unknown file"):
        files.authors_file("citation/model/other.pkl")


def test_the_corrected_loop_applies_the_learned_polynomial():
    ring = torch.stack([torch.arange(12), torch.arange(1, 13) % 12])
    ring, model = torch.cat([ring, ring.flip(0)], 1), TwoHopGNAN(2, 2, 2, order=6).double()
    attention = corrected(model, ring, 12, 3.0)[0]
    adjacency = torch.zeros(12, 12).double().index_put(tuple(ring), torch.tensor(0.5).double())
    frequencies, vectors = torch.linalg.eigh(torch.eye(12) - adjacency)
    series = model.coefficients(model.first).detach().numpy()
    response = np.polynomial.chebyshev.chebval(2 * frequencies.numpy() / 2.02 - 1, series.T)
    expected = 3 * (vectors * torch.from_numpy(response)[:, None]) @ vectors.T
    torch.testing.assert_close((attention.pairs.terms @ attention.mix).T, expected.flatten(1))


def test_the_method_trains_on_the_edges_as_listed(needs_data):
    needs_data("WebKB")
    problem = runner.problem_of(authors_scores(graphs="texas")[0].runs[0], CPU)
    listed, undirected = (
        build_model("gnan-2hop", {"hidden": 4, "undirected": flag}, problem)
        for flag in (False, True)
    )
    lines = (paths.raw_dir() / "WebKB/texas/raw/out1_graph_edges.txt").read_text().splitlines()[1:]
    edges = torch.tensor([[*map(int, line.split())] for line in lines]).T
    for model, graph in ((listed, edges), (undirected, problem.edge_index)):
        expected = TwoHopGNAN.forward(model, problem.x, graph)
        assert torch.equal(model(problem.x, problem.edge_index), expected)


def test_the_method_learns_a_generated_graph(device):
    problem = Problem.of(block_model(120, 0.95, signal=4), 0, torch.device(device))
    settings = {"hidden": 8, "lr": 0.02, "weight_decay": 0, "max_epochs": 40, "patience": 40}
    outcome = runner.outcome(build_model("gnan-2hop", settings, problem), problem, settings)
    assert outcome.metrics["test_accuracy"] > 0.85
