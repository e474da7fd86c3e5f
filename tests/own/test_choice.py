"""Which model is kept, how sure the verdict is, and what the report says of attention."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import chisquare, hypergeom
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, recall_score
from torch_geometric.data import Data

from gnan_lib import fit
from gnan_lib.datasets.generated import block_model
from gnan_lib.datasets.splits import stratified_masks
from gnan_lib.own import comparison as module
from gnan_lib.own.comparison import GUESS, fit_best
from gnan_lib.own.report import attended, predictions_section
from gnan_lib.own.scores import Run, lead, luck


def quick(data, method="best", runs=1, epochs=10, **options):
    settings = {"max_epochs": epochs, **options.pop("settings", {})}
    return fit_best(data, method, runs, device="cpu", settings=settings, **options)


@pytest.fixture(scope="module")
def rare():
    """One node in ten is of class 1, and the features tell only in part."""
    data = block_model(400, 0.5, classes=10, features=10, signal=2, splits=2)
    data.y = (data.y == 0).long()
    return data, quick(data, runs=2, epochs=20)


def test_the_method_and_run_that_validate_best_are_kept(rare):
    data, comparison = rare
    scores = {
        method: [
            balanced_accuracy_score(data.y[mask], run.predictions[mask])
            for run, mask in zip(comparison.runs[method], data.val_mask.T, strict=True)
        ]
        for method in ("gnan-plus", "gnan-k", "deep-gcn", "mlp")
    }
    best = max(scores, key=lambda method: np.mean(scores[method]))
    run = int(np.argmax(scores[best]))
    alone = fit(data, best, run, run, device="cpu", max_epochs=20)
    assert comparison.fitted.method == best
    torch.testing.assert_close(comparison.fitted.probabilities, alone.probabilities)
    shown = [row["validation balanced accuracy"].split()[0] for row in comparison.table()]
    assert shown == [f"{100 * np.mean(each):.1f}" for each in [*scores.values(), [0.5]]]


def test_a_rare_class_is_found_and_its_recall_is_shown(rare):
    data, comparison = rare
    test = comparison.fitted.problem.test
    pair = data.y[test], comparison.fitted.predictions[test]
    rows = comparison.confusion()
    assert [[int(row["as 0"]), int(row["as 1"])] for row in rows] == confusion_matrix(
        *pair
    ).tolist()
    assert rows[1]["recall"] == f"{recall_score(*pair):.0%}"
    plain = fit(data, "mlp", device="cpu", max_epochs=20, balance=False)
    assert recall_score(data.y, comparison.fitted.predictions) > 0.6
    assert recall_score(data.y, plain.predictions) < 0.3


def test_test_labels_play_no_part_in_the_choice():
    data = block_model(80, 0.7, signal=2)
    first = quick(data)
    data.y[data.test_mask[:, 0]] ^= 1
    second = quick(data)
    assert first.ranking == second.ranking
    assert torch.equal(first.fitted.probabilities, second.fitted.probabilities)


def test_a_setting_reaches_every_method_that_has_it():
    kept = quick(block_model(40), epochs=1, settings={"k": 3, "residual": False}).best_runs
    assert [run.settings.get("k") for run in kept.values()] == [None, 3, None, None]
    assert kept["deep-gcn"].settings["residual"] is False


def test_a_large_graph_goes_without_exact_attention_unless_asked(monkeypatch):
    monkeypatch.setattr(module, "LARGEST_COMPONENT", 39)
    data = block_model(40)
    comparison = quick(data, epochs=1)
    assert [*comparison.best_runs] == ["gnan-plus", "deep-gcn", "mlp"]
    assert "GNAN-K was left out" in comparison.describe()[-1]
    assert len(quick(data, epochs=1, settings={"candidates": 20}).best_runs) == 4
    halves = data.edge_index[:, (data.edge_index % 2).sum(0) != 1]
    kept = quick(data.update({"edge_index": halves}), epochs=1).best_runs
    assert [run.settings.get("candidates") for run in kept.values()] == [None] * 4


def test_a_small_graph_trains_on_one_thread():
    before, seen = torch.get_num_threads(), set()
    torch.set_num_threads(2)
    try:
        quick(block_model(40), epochs=1, progress=lambda _: seen.add(torch.get_num_threads()))
        assert (seen, torch.get_num_threads()) == ({1}, 2)
    finally:
        torch.set_num_threads(before)


Y, NODES = torch.arange(200) % 2, torch.arange(200)


def wrong_on(first, last):
    """A run that errs on these of 100 validation nodes, and on as many test nodes."""
    errs = (first <= NODES % 100) & (last > NODES % 100)
    return Run(Y, Y ^ errs, {"val": NODES[:100], "test": NODES[100:]})


def test_a_lead_is_mcnemars_statistic_and_seeds_add_nothing():
    first, second = wrong_on(0, 4), wrong_on(4, 16)
    for seeds in (1, 5):
        found = lead([first] * seeds, [second] * seeds, "val", False)
        assert found == pytest.approx(chisquare([4, 12]).statistic ** 0.5)


@pytest.mark.parametrize("found", [1, 3])
def test_luck_with_three_rare_nodes_is_hypergeometric(found):
    y, alarms = (NODES < 3).long(), ((NODES - 3 + found) % 200 < 10).long()
    run = Run(y, alarms, {"test": NODES[:40]})
    assert luck([run] * 3, "test") == pytest.approx(hypergeom.sf(found - 1, 40, 3, 10), abs=0.02)


@pytest.mark.parametrize(
    ("method", "errors", "phrases"),
    [
        ("best", (10, 11), ["Kept MLP", "too close to call: the gap to GCN (1.0 points)"]),
        ("best", (20, 10), ["Kept GCN", "beats guessing", "clearly best, 10.0 points ahead"]),
        ("best", (46, 48), ["No model beats guessing", "54.0%, against 50.0%"]),
        ("mlp", (11, 10), ["Kept MLP", "too close to call"]),
        ("mlp", (48, 10), ["not clearly above guessing", "choose the method deep-gcn"]),
    ],
)
def test_the_verdict_says_how_sure_it_is(rare, method, errors, phrases):
    runs = {name: [wrong_on(0, n)] for name, n in zip(("mlp", "deep-gcn"), errors, strict=True)}
    best_runs = {name: rare[1].best_runs[name] for name in runs}
    runs[GUESS] = [wrong_on(0, 0)._replace(predictions=0 * Y)]
    comparison = replace(rare[1], runs=runs, best_runs=best_runs, method=method, balanced=False)
    assert [phrase for phrase in phrases if phrase not in comparison.verdict()] == []


@pytest.mark.parametrize("sizes", [(100, 100), (264, 27, 9)])
def test_shuffled_labels_seldom_raise_a_false_alarm(rare, sizes, monkeypatch):
    """Each method is a nearest-neighbour rule on noise, which overfits as a network would."""
    monkeypatch.setattr("gnan_lib.own.scores.SHUFFLES", 300)
    random, alarms = torch.Generator().manual_seed(0), 0
    y = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    splits = [
        [mask.nonzero().flatten() for mask in masks]
        for masks in zip(*(part.T for part in stratified_masks(y, 3)), strict=True)
    ]
    guesses = [Run(y, 0 * y, {"val": val, "test": test}) for _, val, test in splits]
    for _ in range(100):
        runs = {GUESS: guesses}
        for method in rare[1].best_runs:
            x = torch.randn(len(y), 3, generator=random)
            runs[method] = [
                guess._replace(predictions=y[train][torch.cdist(x, x[train]).argmin(1)])
                for guess, (train, *_) in zip(guesses, splits, strict=True)
            ]
        verdict = replace(rare[1], runs=runs, balanced=len(sizes) > 2).verdict()
        alarms += not verdict.startswith("No model beats guessing")
    assert alarms <= 5


def test_without_test_nodes_the_validation_nodes_are_shown():
    data = block_model(60, 0.9, signal=6)
    data.train_mask |= data.test_mask
    data.test_mask[:] = False
    comparison = quick(data, epochs=20)
    assert [*comparison.table()[0]] == ["method", "runs", "validation accuracy"]
    assert "its mean validation accuracy is" in comparison.verdict()
    assert "validation nodes" in comparison.confusion()[0]


@pytest.mark.parametrize(
    ("shares", "text"),
    [
        ([0.5, 0.1, 0.1, 0.1, 0.1, 0.1], "a (50%), 5 nodes equally (50% in all)"),
        ([0.1, 0.3, 0.25, 0.15, 0.15, 0.05], "b (30%), c (25%), d (15%), e (15%)"),
        ([0.0, 0.0], "no other node"),
    ],
)
def test_equal_shares_are_all_named_or_counted(shares, text):
    assert attended(torch.tensor(shares), [*"abcdef"]) == text


@pytest.mark.parametrize("method", ["gnan-k", "gnan-t", "gnan-plus"])
def test_a_hubs_leaves_are_counted_and_only_the_rows_shown_are_made(method, monkeypatch):
    leaves, made = torch.arange(1, 200), []
    y = (torch.arange(200) % 2).index_fill(0, torch.tensor([0, 1]), -1)
    x = torch.randn(200, 3, generator=torch.Generator().manual_seed(0))
    monkeypatch.setattr(module, "BASELINES", ())
    comparison = quick(Data(x, torch.stack([0 * leaves, leaves]), y=y), method, epochs=2)
    real = torch.sparse_coo_tensor
    monkeypatch.setattr(
        torch, "sparse_coo_tensor", lambda at, *a, **k: made.append(at) or real(at, *a, **k)
    )
    html = predictions_section(comparison)
    assert {row for at in made for row in at[1].tolist()} == ({0, 1} if made else set())
    assert made or method == "gnan-plus"
    assert "nodes equally" in html
    assert [leaf for leaf in range(2, 200) if f">{leaf} (" in html or f", {leaf} (" in html] == []
