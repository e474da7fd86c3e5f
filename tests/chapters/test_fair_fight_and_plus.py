"""The fair fight and GNAN+, on scores that are small enough to rank by eye."""

import re
from dataclasses import replace

import pytest

from gnan_lib import paths
from gnan_lib.study.store import Store

SCORES = {
    ("texas", "mlp"): [80, 84],
    ("texas", "gnan-k"): [84, 80],
    ("texas", "gnan-plus"): [85, 87],
    ("texas", "gains"): [80, 85],
    ("minesweeper", "mlp"): [50, 52],
    ("minesweeper", "gnan-k"): [70, 72],
    ("minesweeper", "gnan-plus"): [90, 92.1],
    ("chameleon", "gnan-plus"): [99, 99.1],
    ("chameleon", "own-path"): [89, 89.2],
    ("actor", "gnan-plus"): [90, 90.1],
}


def record(row, spec):
    """The published record, with a score from above. The metric that it does not use is a decoy."""
    found = Store(paths.PUBLISHED).get(spec)
    if spec.task != "node":
        return found
    label = row if "without" in spec.settings or spec.method != "gnan-plus" else "gnan-plus"
    score = SCORES.get((spec.dataset, label), [40, 41])[spec.split] / 100
    metric = "test_roc_auc" if spec.dataset == "minesweeper" else "test_accuracy"
    decoys = {"test_accuracy": 0, "test_roc_auc": 0}
    return replace(found, metrics={**found.metrics, **decoys, metric: score})


@pytest.fixture
def fight(chapter):
    plan = {"graphs": "texas,minesweeper", "methods": "mlp,gnan-k,gnan-plus", "runs": 2}
    return chapter("fair_fight", record, **plan)


def test_ranks_share_ties_and_use_each_graphs_own_metric(fight):
    standings = fight.names["fight"]
    assert standings.ranks.to_dict() == {"mlp": 2.75, "gnan-k": 2.25, "gnan-plus": 1}
    assert standings.overall_lead("gnan-plus", "gnan-k").mean == pytest.approx(12.025)
    assert "**1 of 2** (Minesweeper)" in fight.text
    assert re.findall(r"(\w+) \(AUC\)", fight.text) == ["Minesweeper"]


def test_split_0_stands_beside_the_mean_only_where_one_search_served_all_splits(fight):
    assert re.findall(r"split 0: ([\d.]+)", fight.text) == ["50.0", "70.0", "90.0"]


def test_a_lead_is_clear_only_if_its_paired_interval_excludes_zero(fight):
    assert re.search(r"GNAN\+ − GNAN-K \|.*\| 2 / 0 \| 1 / 0 \|", fight.text)


def test_the_budget_is_that_of_the_searches_on_record(chapter):
    def shorter_on_texas(row, spec):
        found = record(row, spec)
        if spec.task == "node" or spec.dataset != "texas":
            return found
        settings = {**spec.settings, "fixed": {"max_epochs": 77, "patience": 7}}
        return replace(found, spec=replace(spec, settings=settings))

    text = chapter("fair_fight", shorter_on_texas, graphs="texas,actor", methods="mlp", runs=1).text
    assert re.search(
        r"On Texas, a search has \d+ trials of at most 77 epochs.* once 7 epochs", text
    )
    assert "On Actor, a search has" in text
    assert "This needs a GNAN and another method." in text


def test_the_plus_chapter_concludes_from_its_records(chapter):
    plan = {"graphs": "texas,chameleon,actor", "unseen": "citeseer,physics", "runs": 2}

    def also_unpublished(row, spec):  # Actor's ablation is not published.
        whole = {name: value for name, value in spec.settings.items() if name != "without"}
        found = record("gnan-plus", replace(spec, settings=whole)) if spec.dataset == "actor" else 0
        return replace(found, spec=spec) if found and whole != spec.settings else record(row, spec)

    text = chapter("gnan_plus", also_unpublished, ingredients="gains,own-path", **plan).text
    assert "or within a point, on **3 of 3**." in text
    assert "No gains | -3.5 | -58.5 | +0.0 |" in text
    assert "reaches the published figure on **1 of 2**" in text
    assert "GNAN+ misses it on Texas." in text
    assert re.search(r"No own path.*costs most on Texas, \*\*-45.5", text)
    assert re.search(r"CiteSeer \| 40.0 .*\| – \| [\d.]+ \(\S+, Table 2\)", text)
    assert "40.5 (MLP, untuned)" in text


def test_an_ablation_says_when_it_changed_nothing(chapter):
    shown = chapter("gnan_plus", runs=1)
    unused = sum(
        "without" not in cell.runs[0].settings and cell.method != "gnan-plus"
        for cell in shown.names["cells"]
        if cell.runs
    )
    table = re.search("No own path .*?\nNo shared weights .*?\n", shown.text, re.DOTALL)[0]
    assert table.count(" – ") == unused > 0
    assert table.count("not run") == sum(not cell.runs for cell in shown.names["cells"])
