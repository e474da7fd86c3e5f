"""A reader's model in the study's comparisons."""

import json
import re
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from torch_geometric.data import Data
from typer.testing import CliRunner

from gnan_lib import paths
from gnan_lib.cli import app
from gnan_lib.datasets import tu
from gnan_lib.datasets.generated import block_model
from gnan_lib.datasets.table import GRAPH_SETS, NODE_SETS
from gnan_lib.errors import StudyError
from gnan_lib.nn.graph_collection import GraphCollection
from gnan_lib.own import contest
from gnan_lib.own.contest import compare
from gnan_lib.own.entrant import Entrant
from gnan_lib.study import workers
from gnan_lib.study.experiments import fair_fight
from gnan_lib.study.experiments import graph as pooling
from gnan_lib.study.store import Store

NET, POOL, _ = re.findall(
    r"```python\n(.*?)```", (paths.PROJECT / "book/manual/compare.md").read_text(), re.DOTALL
)
LINEAR = """
import torch
class Net(torch.nn.Linear):
    def forward(self, x, edge_index):
        return super().forward(x)
"""
GRAPH = block_model(100, 0.9, signal=2, splits=2)
QUICK = {"trials": 2, "splits": 2, "epochs": 5, "against": "mlp", "device": "cpu"}


@pytest.fixture(autouse=True)
def trained(tmp_path, monkeypatch):
    """The runs that sweeps made. They stay in this process, which saves starting others."""
    done, local = [], workers.local_workers

    def here(specs, *arguments, **options):
        done.extend(specs)
        return local(specs[:1], *arguments, **options)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(paths, "runs_dir", lambda: tmp_path / "runs")
    monkeypatch.setattr("gnan_lib.study.sweep.local_workers", here)
    return done


@pytest.fixture
def write(tmp_path):
    def put(text, name="mine.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    return put


@pytest.fixture
def molecules(monkeypatch):
    ring = torch.tensor([[0, 1, 2, 3, 1, 2, 3, 0], [1, 2, 3, 0, 0, 1, 2, 3]])
    x = torch.rand(200, 4, 2) + 9 * torch.eye(2).repeat(100, 1)[:, None]
    graphs = (Data(x[g], ring, y=torch.tensor([g % 2])) for g in range(200))
    collection = GraphCollection.from_graphs(graphs)
    monkeypatch.setattr(tu, "load", lambda dataset: collection)


@pytest.mark.parametrize("trials", [None, 2])
def test_every_rivals_search_and_run_is_a_published_one(write, trials):
    write(LINEAR)
    plan, store = contest._Plan(Entrant.of("mine.py:Net"), None, trials, None, None), Store()
    for graph in fair_fight.GRAPHS:
        own, *rivals = plan.searches(row := NODE_SETS[graph])
        tuned = [fair_fight.tuned(cell, plan.count(row), row.splits, store) for cell in rivals]
        assert tuned == fair_fight.fair_fight(graphs=graph)
        assert own.runs[0].settings["trials"] == (trials or rivals[0].runs[0].settings["trials"])
    for name in pooling.PUBLISHED:
        own, *rivals = plan.poolings(GRAPH_SETS[name])
        assert all(store.find(run) for cell in rivals for run in cell.runs)
        assert [run.seed for run in own.runs] == [run.seed for run in rivals[0].runs]


@pytest.mark.parametrize(("graph", "trials"), [("texas", 30), ("citeseer", 3)])
def test_no_rival_gets_fewer_trials(write, graph, trials):
    write(LINEAR)
    cells = contest._Plan(Entrant.of("mine.py:Net"), None, trials, 1, None).searches(
        NODE_SETS[graph]
    )
    assert {run.settings["trials"] for cell in cells for run in cell.runs} == {trials}


def test_the_command_pairs_a_model_with_published_runs(write, trained, needs_data, tmp_path):
    needs_data("WebKB")
    write(LINEAR)
    words = "compare mine.py:Net --graphs texas --trials 1 --splits 3 --out out --device cpu"
    result = CliRunner().invoke(app, words.split())
    assert result.exit_code == 0, result.output
    assert {run.method for run in trained} == {"own-Net"}
    for text in (result.stdout, *(f.read_text() for f in tmp_path.glob("out/*.[ht]*"))):
        assert "the first 3 of 10 splits; Net had only 1 of the 20 search trials" in text

    records = [json.loads(f.read_text()) for f in tmp_path.glob("out/runs/node/texas/*/*")]
    ours = {r["spec"]["split"]: r["metrics"]["test_accuracy"] for r in records}
    (cell,) = fair_fight.fair_fight(graphs="texas", methods="gcn", runs=3)
    leads = [100 * (ours[r.split] - Store().get(r).metrics["test_accuracy"]) for r in cell.runs]
    scale = np.std(leads, ddof=1) * (1 / 3 + 20 / 48) ** 0.5
    row = pd.read_csv("out/comparison.csv").set_index("method").loc["gcn"]
    expected = stats.t.interval(0.95, 2, np.mean(leads), scale)
    assert (row.low, row.high) == pytest.approx(expected, abs=1e-3)


def test_it_resumes_and_an_edit_to_an_imported_file_retrains_the_model_alone(write, trained):
    signed = LINEAR.replace("return ", "return SIGN * ")
    write(f"from .sign import SIGN\n{signed}", "parts/net.py")
    write("SIGN = 1", "parts/sign.py")
    write("from parts.net import Net")
    first = compare("mine.py:Net", GRAPH, "out", **QUICK)
    assert len(trained) == 8
    trained.clear()
    write("unrelated = 1", "other.py")
    assert compare("mine.py:Net", GRAPH, "out", **QUICK).frame.equals(first.frame)
    assert not trained
    write("SIGN = 0", "parts/sign.py")
    edited = compare("mine.py:Net", GRAPH, "out", **QUICK)
    assert [run.method for run in trained] == ["own-Net"] * 4
    assert edited.frame["mean"][0] == 50
    assert "parts.sign" not in sys.modules


def test_another_graph_retrains(write, trained):
    write(LINEAR)
    other = GRAPH.clone()
    other.x[0, 0] += 1
    for graph in (GRAPH, other):
        compare("mine.py:Net", graph, **QUICK | {"splits": 1, "trials": 1})
    assert len(set(trained)) == 8


def test_the_final_run_repeats_the_best_trial_with_settings_of_any_type(write):
    write(
        """
import torch
class Net(torch.nn.Module):
    def __init__(self, inputs, outputs, gain, activation):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(gain))  # Refuses an int.
        self.layers = torch.nn.Sequential(torch.nn.LazyLinear(outputs), activation())

    @staticmethod
    def search_space(trial):
        gain = trial.suggest_categorical("gain", [1.0, 2.0])
        rate = trial.suggest_float("lr", 0.2, 0.3)
        return {"gain": gain, "activation": torch.nn.Tanh, "lr": rate}

    def forward(self, x, edge_index):
        assert type(x) is torch.Tensor
        return self.gain * self.layers(x)
"""
    )
    words = GRAPH.clone()
    words.x = (torch.rand(100, 200) < 0.05).float()
    for record in compare("mine.py:Net", words, **QUICK).results.records(method="own-Net"):
        assert 0.2 <= record.spec.settings["lr"] <= 0.3
        files = paths.runs_dir().glob("node-search/own/own-Net/*")
        searches = [json.loads(file.read_text()) for file in files]
        (search,) = (each for each in searches if each["spec"]["split"] == record.spec.split)
        assert search["metrics"]["val_loss"] == pytest.approx(record.metrics["val_loss"], abs=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("super().forward(x)", "1 / 0", r"mine\.py, line 5: ZeroDivisionError.*\n +return 1 / 0"),
        ("forward(x)", "forward(x.T)", r"mine\.py, line 5: RuntimeError: mat1"),
        ("forward(x)", "forward(x)[:, 0]", r"tensor of shape \[100\].*of shape \[100, 2\]"),
        ("forward(x)", "forward(x), x", "returned a tuple of 2"),
        ("forward(x)", "forward(x).detach()", "no gradient"),
        ("forward(x)", "forward(x.mul_(2))", "in place"),
        ("x, edge_index", "data", r"Cannot call Net\.forward\(x, edge_index\)"),
        ("import torch", "import torch, absent", "line 2: ModuleNotFoundError"),
        ("import torch", "import torch(", "not valid Python"),
        ("import torch", "import torch; raise SystemExit(2)", "line 2: SystemExit"),
        ("class Net", "class Other", "called Net; it has Other"),
        ("class", "search_space = lambda trial: None\nclass", "must return a dict"),
        ("class", "search_space = lambda trial: {'depth': 2}\nclass", r"Net\(.*depth=\.\.\.\)"),
        (
            "class",
            "from gnan_lib.own.contest import compare; compare('mine.py:Net', 'texas')\nclass",
            "__main__",
        ),
    ],
)
def test_a_faulty_model_is_named_before_anything_trains(write, trained, old, new, message):
    write(LINEAR.replace(old, new))
    with pytest.raises(StudyError, match=message):
        compare("mine.py:Net", GRAPH, **QUICK)
    assert not trained


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("mine.py --graphs texas", "FILE.py:CLASS"),
        ("absent.py:Net --graphs texas", "no file absent.py"),
        ("mine.py:Net --graphs texs", "choose from cora"),
        ("mine.py:Net --graphs tu:../x", "not the name of a TU"),
        ("mine.py:Net --graphs texas,proteins", "both kinds"),
        ("mine.py:Net --graphs texas --splits 11", "has 10 splits"),
        ("mine.py:Net --graphs texas --against gpool", "choose from mlp"),
        ("mine.py:Net --graphs texas --edges e.csv", "either --graphs"),
        ("mine.py:Net", "either --graphs"),
        ("mine.py:Net --graphs texas", "not part of an earlier result"),
    ],
)
def test_a_mistaken_command_is_refused(write, words, message):
    write(LINEAR)
    write("my own notes", "out/comparison.tex")
    result = CliRunner().invoke(app, ["compare", *words.split(), "--out", "out"])
    assert result.exit_code == 1
    assert message in result.stderr


def test_the_manuals_model_on_tables_of_ones_own(write):
    write(NET)
    write("a,b\n" + "".join(f"{a},{b}\n" for a, b in GRAPH.edge_index.T.tolist()), "e.csv")
    rows = (f"{i},{GRAPH.x[i, 0]:.3f},{i % 7},{'ab'[GRAPH.y[i]]}\n" for i in range(100))
    write("id,size,noise,topic\n" + "".join(rows), "n.csv")
    words = "compare mine.py:Net --edges e.csv --nodes n.csv --label topic --out out"
    options = "-p ignore noise --against mlp --trials 2 --splits 2 --epochs 30 --device cpu"
    result = CliRunner().invoke(app, f"{words} {options}".split())
    assert result.exit_code == 0, result.output
    assert pd.read_csv("out/comparison.csv").lead[1] > 0  # Only the entrant sees the edges.


def test_a_copy_of_a_rival_pooling_trains_as_that_rival_does(write, molecules):
    write("from gnan_lib.nn.graph_pooling import SelfAttentionPooling as Pool")
    options = {"splits": 2, "epochs": 3, "against": "self-attention", "device": "cpu"}
    result = compare("mine.py:Pool", "tu:OTHER", **options)
    own, rival = ([r.details for r in records] for records in result.results.by_cell.values())
    assert all(mine.items() <= theirs.items() for mine, theirs in zip(own, rival, strict=True))
    assert result.frame.lead[1] == 0


@pytest.mark.parametrize("name", ["ByNorm", "TopKPooling"])
def test_the_manuals_pooling_and_pygs(write, molecules, name):
    write(f"{POOL}\nfrom torch_geometric.nn import TopKPooling")
    result = compare(f"mine.py:{name}", "mutag", "out", splits=1, epochs=12, against="gpool")
    assert result.frame["mean"][0] == 100


def test_a_pooling_that_returns_too_little_is_named(write, molecules):
    write(POOL + "    def forward(self, x, edge_index, batch): return x, edge_index")
    with pytest.raises(StudyError, match="ByNorm returned a tuple of 2"):
        compare("mine.py:ByNorm", "mutag")


def test_a_cluster_needs_neither_the_file_nor_the_graph(write, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    write(LINEAR)
    here = compare("mine.py:Net", GRAPH, "here", **QUICK)
    entrant = Entrant.of("mine.py:Net")
    monkeypatch.setattr(Entrant, "of", lambda model: entrant)
    (tmp_path / "mine.py").unlink()
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        there = compare("", GRAPH, "there", scheduler=cluster.scheduler_address, **QUICK)
    assert [r.metrics for r in there.results.records()] == [
        r.metrics for r in here.results.records()
    ]
