import re

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from scipy import stats

from gnan_lib import paths
from gnan_lib.report import graph_figures
from gnan_lib.report import graph_results as report
from gnan_lib.report.graph_example import Example
from gnan_lib.study.experiments import graph as experiments
from gnan_lib.study.results import Results
from gnan_lib.study.store import Record

PAIR = (report.PLAIN, report.GPOOL)
BASE = np.array([0.60, 0.80, 0.70, 0.65])
NOISE = np.array([0.001, -0.001, 0.002, -0.002])


def results_with(gain, splits=4, repeats=1):
    """Splits that differ widely, and a steady gain: only a paired comparison can see it."""
    cells = experiments.classification("published", "nci1", PAIR, splits, repeats)
    scores = {report.GPOOL: BASE, report.PLAIN: BASE + gain + NOISE}
    records = {
        (cell.dataset, cell.method): [
            Record(run, {"test_accuracy": scores[run.method][run.split]}, 1, {}, {})
            for run in cell.runs
        ]
        for cell in cells
    }
    records["nci1", report.GPOOL].reverse()
    return Results(cells, records)


@pytest.mark.parametrize("repeats", [1, 3])
def test_differences_pair_by_split_and_count_each_split_once(repeats):
    (found,) = report.differences(results_with(0.02, repeats=repeats), report.PAPER_PAIRS)
    interval = stats.ttest_rel(100 * (BASE + 0.02 + NOISE), 100 * BASE).confidence_interval()
    assert found.plain == pytest.approx((2, *interval, 4))
    assert found.estimate.high - 2 == pytest.approx((interval.high - 2) * np.sqrt(1 + 4 / 8))
    assert found.paper == pytest.approx(74.60 - 70.04)


@pytest.mark.parametrize(
    ("gain", "splits", "words"),
    [
        (0.045, 4, r"\+4.5 on NCI1.*above zero on NCI1.*inside it"),
        (-0.02, 4, r"-2.0 on NCI1.*below zero on NCI1.*outside it on NCI1"),
        (0.001, 4, "includes zero on NCI1"),
        (0.02, 1, "no interval"),
    ],
)
def test_the_prose_follows_the_records(gain, splits, words):
    found = report.differences(results_with(gain, splits), report.PAPER_PAIRS)
    assert re.search(words, report.verdict(found, PAIR))
    assert "do not compare" in report.verdict(found, report.PAPER_PAIRS[2])


def test_agreement_names_the_widest_gap():
    text = report.agreement(results_with(0.02))
    assert re.search(r"1 of 2 cells.* -3\.\d, for Self-Attention on NCI1", text)


def test_the_forest_draws_the_intervals():
    (found,) = report.differences(results_with(0.02), [PAIR])
    figure = graph_figures.forest([found])
    drawn = [lines.get_segments()[0][:, 0] for lines in figure.axes[0].collections]
    plt.close(figure)
    np.testing.assert_allclose(drawn, [found.estimate[1:3], found.plain[1:3]])


def test_uniform_attention_settles_on_the_degrees():
    adjacency = nx.to_numpy_array(nx.lollipop_graph(4, 3)) + np.eye(7)
    payer, receiver = adjacency.nonzero()
    degrees = adjacency.sum(axis=1)
    details = {"nodes": 7, "attention_index": [receiver, payer], "attention": 1 / degrees[payer]}
    example = Example(Record(None, {}, 0, {}, details))
    np.testing.assert_allclose(example.pagerank, degrees / degrees.mean())
    np.testing.assert_allclose(example.centrality(1), adjacency @ (1 / degrees))
    assert example.distance(61) / example.distance(60) == pytest.approx(example.contraction, 1e-4)


def test_the_manuals_examples_run():
    page = (paths.PROJECT / "book/manual/graph-pooling.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert len(names["perm"]) == 3


def test_gates_of_opposite_sign_do_not_cancel():
    gates = ([0.8, 0.6, 0.4], [-0.8, -0.4, 0.2])
    records = [Record(None, {}, 0, {}, {"mean_gate": gate}) for gate in gates]
    table = report.block_table(Results([], {("nci1", "gpool"): records}), "mean_gate", "")
    assert "0.80 / 0.50 / 0.30 (33% &lt; 0)" in table.data
