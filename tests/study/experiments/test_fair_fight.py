"""The fair fight is fair, and its runs follow from its searches."""

import json

import pytest
import torch

from gnan_lib import paths
from gnan_lib.datasets.generated import block_model
from gnan_lib.nn.ingredients import INGREDIENTS
from gnan_lib.study.experiments import fair_fight as experiments
from gnan_lib.study.experiments.node_settings import SMALL
from gnan_lib.study.results import Results
from gnan_lib.study.runners.search import search
from gnan_lib.study.spec import NeedsRuns
from gnan_lib.study.store import Store
from gnan_lib.training.fit import settings_of
from gnan_lib.training.problem import Problem


@pytest.fixture(scope="module")
def searches():
    return Results.read(experiments.searches(), Store())


def test_every_search_has_the_same_budget_and_no_test_metric(searches):
    assert len(searches.by_cell) == 10 * 6
    for (graph, _), records in searches.by_cell.items():
        assert [record.spec.split for record in records] == [*range(10 if graph in SMALL else 1)]
        for record in records:
            trials = record.details["trials"]
            assert len(trials) == 20
            assert max(trial["epochs"] for trial in trials) <= 500
            assert "test" not in json.dumps([record.metrics, record.details])


def test_each_run_has_its_own_searchs_settings_and_repeats_its_best_trial(searches):
    for cell, records in Results.read(experiments.fair_fight(), Store()).by_cell.items():
        found = searches.by_cell[cell]
        assert [record.spec.seed for record in records] == [*range(10)]
        for index, record in enumerate(records):
            assert (
                found[index % len(found)].details["chosen"].items() <= record.spec.settings.items()
            )
        for each, record in zip(found, records, strict=False):
            assert each.spec.split == record.spec.split
            assert each.metrics["val_loss"] == pytest.approx(record.metrics["val_loss"], abs=2e-6)


def test_only_gnan_k_uses_candidates_and_only_on_the_two_largest_graphs():
    approximate = {
        (cell.dataset, cell.method)
        for cell in experiments.fair_fight()
        if "candidates" in cell.runs[0].settings
    }
    assert approximate == {("actor", "gnan-k"), ("minesweeper", "gnan-k")}


def test_an_ablation_changes_one_thing():
    whole, *others = experiments.plus_ablation(graphs="minesweeper", ingredients=[*INGREDIENTS])
    assert [cell.method for cell in others] == list(INGREDIENTS)
    for cell in others:
        for run, reference in zip(cell.runs, whole.runs, strict=True):
            unused = cell.method == "evenness" and not reference.settings["evenness"]
            assert run.settings == reference.settings | ({} if unused else {"without": cell.method})
            assert (run.split, run.seed) == (reference.split, reference.seed)


def test_the_untuned_runs_are_what_fit_does():
    for cell in experiments.plus_defaults("paper"):
        metric = {"metric": "roc_auc"} if cell.dataset == "minesweeper" else {}
        assert all(run.settings == settings_of(cell.method, {}) | metric for run in cell.runs)


def test_the_final_comparison_is_planned_in_full_and_can_reach_the_published_settings():
    plan = {(cell.dataset, cell.method): cell.runs for cell in experiments.searches("paper")}
    assert len(plan) == 12 * 9
    for run in (runs[0] for runs in plan.values()):
        assert (run.settings["trials"], run.settings["fixed"]["max_epochs"]) == (60, 2000)
    reported = {
        "chameleon-filtered": {"layers": 5, "hidden": 512, "dropout": 0.2},
        "squirrel-filtered": {"layers": 4, "hidden": 256, "dropout": 0.7, "norm": "batch"},
        "minesweeper": {"layers": 12, "hidden": 64},
    }
    for graph, settings in reported.items():
        space = plan[graph, "gcn"][0].settings["space"]
        assert all(value in space[name] for name, value in settings.items())


def test_the_final_comparison_gives_each_webkb_split_three_seeds(monkeypatch, searches):
    found = searches.records("texas", "mlp")
    monkeypatch.setattr(Store, "find", lambda store, run: True)
    monkeypatch.setattr(Store, "get", lambda store, run: found[run.split])
    (cell,) = experiments.fair_fight("paper", "texas", "mlp")
    assert [(run.split, run.seed) for run in cell.runs] == [(n % 10, n) for n in range(30)]
    assert all(run.settings == cell.runs[run.split].settings for run in cell.runs)


@pytest.mark.parametrize("method", ["chebyshev", "appnp", "gnan-2hop"])
def test_the_added_rivals_can_be_searched(method):
    space, fixed = (f(method, "texas", "paper") for f in (experiments.space, experiments.fixed))
    problem = Problem.of(block_model(40), 0, torch.device("cpu"))
    found = search(method, problem, space, fixed | {"max_epochs": 2}, 2, 0)
    assert found.details["chosen"].keys() == space.keys()


def test_runs_wait_for_their_searches(tmp_path):
    plan = {"graphs": "texas", "methods": "mlp", "trials": 2, "runs": 3}
    with pytest.raises(NeedsRuns, match="gnan sweep") as needed:
        experiments.fair_fight(**plan, store=Store(tmp_path))
    assert needed.value.runs == list(experiments.searches(**plan)[0].runs)


def test_a_sweep_searches_first(gnan, tmp_path, needs_data):
    needs_data("WebKB")
    (tmp_path / "raw").symlink_to(paths.raw_dir())
    plan = ["-p", "methods", "mlp", "-p", "trials", 1, "-p", "runs", 1]
    result = gnan("sweep", "fair-fight", "--profile", "quick", "--store", "mine", *plan)
    assert result.returncode == 0, result.stderr
    run, found = (json.loads(f.read_text()) for f in sorted(tmp_path.glob("mine/*/*/*/*.json")))
    assert found["metrics"]["val_score"] == run["metrics"]["val_accuracy"]


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"graphs": "physics"}, "Unknown graph 'physics'"),
        ({"methods": "gat"}, "Unknown method 'gat'"),
        ({"trials": 0}, "trials must be a whole number"),
        ({"runs": 0}, "runs must be a whole number"),
        ({"runs": "many", "graphs": "cora"}, "runs must be a whole number"),
    ],
)
def test_mistakes_are_named(plan, message):
    with pytest.raises(ValueError, match=message):
        experiments.fair_fight(**plan)
