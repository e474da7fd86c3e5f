"""The committed records are complete, current, and what the commands show."""

import json
import statistics
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import pytest

from gnan_lib import paths
from gnan_lib.study import catalog
from gnan_lib.study.experiments import gnan as experiments
from gnan_lib.study.experiments.node_settings import GRAPHS, METHODS, alternatives, settings_for
from gnan_lib.study.results import Results, runs_of
from gnan_lib.study.spec import PROFILES, NeedsRuns
from gnan_lib.study.store import Store
from gnan_lib.study.superseded import WAITING

STORE = Store(paths.PUBLISHED)


@pytest.mark.parametrize("name", catalog.experiments())
def test_every_published_run_is_on_record(name):
    define = catalog.experiments()[name]
    assert [str(run) for run in runs_of(define("published")) if not STORE.get(run)] == []
    for profile in PROFILES:
        with suppress(NeedsRuns):  # Another profile's searches are not published.
            assert runs_of(define(profile))


def test_the_folder_holds_nothing_else_and_stays_small():
    wanted = {
        STORE.find(run) for define in catalog.experiments().values() for run in runs_of(define())
    }
    files = {
        file for file in paths.PUBLISHED.rglob("*") if file.is_file() and ".locks" not in file.parts
    }
    # A data set that is waiting collects its revised runs here until it has them all.
    assert {file for file in files - wanted if file.parts[-3] not in WAITING} == set()
    assert sum(file.stat().st_size for file in files) < 25e6


def test_keys_are_stable():
    keys = [
        replace(cell.runs[0], revision=1).key
        for cell in experiments.node_classification(
            graphs="cora", methods="gnan-k,gcn", settings={"max_epochs": 500}
        )
    ]
    assert keys == ["3936e879d113e28d", "91b87b134c52a0c7"]


def test_chosen_settings_have_the_best_validation_accuracy():
    compared = [
        (method, graph) for method in METHODS for graph in GRAPHS if alternatives(method, graph)
    ]
    assert compared
    for method, graph in compared:
        options = Results.read(
            experiments.choices(graphs=graph, methods=method), STORE
        ).by_cell.values()
        best = max(options, key=lambda runs: round(sum(r.metrics["val_accuracy"] for r in runs), 4))
        assert best[0].spec.settings == settings_for(method, graph, "published"), (method, graph)


def test_gnan_t_has_the_threshold_with_the_best_validation_accuracy():
    for graph in set(GRAPHS) - WAITING:
        options = Results.read(experiments.threshold_choices(graphs=graph), STORE).by_cell.values()
        best = max(options, key=lambda runs: round(sum(r.metrics["val_accuracy"] for r in runs), 4))
        used = settings_for("gnan-t", graph, "published")
        assert best[0].spec.settings["threshold"] == used["threshold"], graph


def test_the_one_layer_models_have_the_best_validation_accuracy():
    ablated = [cell for cell in experiments.band_ablation() if cell.method.endswith(" 1")]
    assert len(ablated) == 6
    for cell in ablated:
        cells = experiments.one_layer_choices(graphs=cell.dataset, methods=cell.runs[0].method)
        options = Results.read(cells, STORE).by_cell.values()
        best = max(options, key=lambda runs: sum(r.metrics["val_accuracy"] for r in runs))
        assert best[0].spec.settings == cell.runs[0].settings["model"]


def test_results_prints_the_records_means_beside_the_papers(gnan):
    cells = json.loads(gnan("results", "--json").stdout)
    assert {tuple(cell) for cell in cells} == {
        ("table", "dataset", "method", "metric", "mean", "std", "n", "paper")
    }
    table = {(c["dataset"], c["method"]): c for c in cells if c["table"] == "gnan-2"}
    assert len(table) == 14 * 8 - 1  # The two-hop model has not been run on PubMed.
    files = (paths.PUBLISHED / "node/texas/mlp").glob("*.json")
    scores = [100 * json.loads(file.read_text())["metrics"]["test_accuracy"] for file in files]
    expected = {
        "mean": statistics.mean(scores),
        "std": statistics.stdev(scores),
        "n": 10,
        "paper": 79.2,
    }
    assert {name: table["texas", "mlp"][name] for name in expected} == pytest.approx(
        expected, abs=1e-3
    )
    assert table["cornell-2022", "mlp"]["paper"] is None


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["results", "gnan-9"], "Unknown table 'gnan-9'"),
        (["sweep", "gnan-tables", "-p", "graphs", "corra"], "Unknown graph 'corra'"),
        (["sweep", "gnan-tables", "-p", "graph", "cora"], "Unknown parameter 'graph'"),
        (["sweep", "gnan-tables", "-p", "graphs"], "Expected -p NAME VALUE"),
        (["sweep", "gnan-tables", "--profile", "fast"], "Unknown profile 'fast'"),
    ],
)
def test_mistakes_get_a_message_and_no_traceback(gnan, words, message):
    result = gnan(*words)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert message in result.stderr


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        (
            "import gnan_lib.cli; from gnan_lib.study import catalog; catalog.published_cells()",
            "torch pandas",
        ),
        ("from gnan_lib import GNANConv", "transformers matplotlib IPython"),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, absent):
    command = [sys.executable, "-c", f"import sys; {code}; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert set(loaded).isdisjoint(absent.split())
