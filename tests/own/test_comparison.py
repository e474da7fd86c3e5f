import csv
import errno
import re
import subprocess
import sys
from html import escape
from pathlib import Path
from urllib.parse import unquote

import pytest
import torch
from typer.testing import CliRunner

from gnan_lib.cli import app
from gnan_lib.datasets.generated import block_model
from gnan_lib.datasets.sheets import read_graph
from gnan_lib.own.comparison import fit_best
from gnan_lib.own.output import save
from gnan_lib.own.tables import as_latex
from gnan_lib.site.markup import as_text
from gnan_lib.training.fit import load

IDS = ["007", "NA", "=1+1", "<img src=x>", *(f"n{number}" for number in range(4, 40))]
CLASSES = ["<script>a</script>", "@b"]
DATA = block_model(40, 0.2, features=2, signal=8, degree=4)
BARE = """
from importlib.machinery import PathFinder
absent = {"pandas", "matplotlib", "seaborn", "IPython", "networkx", "transformers", "pyarrow"}
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in absent else find(name, *rest)
import sys, typer
echo = typer.echo
typer.echo = lambda text, **options: echo(f"{'torch' in sys.modules} {text}", **options)
import gnan_lib.__main__
"""


@pytest.fixture
def command(tmp_path):
    """``gnan fit`` on two files in which the first four nodes have no label."""
    labels = [""] * 4 + [CLASSES[label] for label in DATA.y[4:]]
    tables = {
        "nodes": [["id", "a", "b", "kind"], *zip(IDS, *DATA.x.T.tolist(), labels, strict=True)],
        "edges": [["from", "to"], *([IDS[a], IDS[b]] for a, b in DATA.edge_index.T)],
    }
    words = ["fit", "--label", "kind", "--out", str(tmp_path / "out"), "--device", "cpu"]
    for name, rows in tables.items():
        with (tmp_path / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        words += [f"--{name}", str(tmp_path / f"{name}.csv")]
    return [*words, "--runs", "1", "-p", "max_epochs", "40"]


def test_the_command_writes_predictions_a_model_and_a_report(command, tmp_path):
    result = CliRunner().invoke(app, command)
    assert result.exit_code == 0, result.output
    source, target = DATA.edge_index[:, (DATA.edge_index >= 4).all(0)]
    alike = [
        (DATA.y[target[source == node]] == DATA.y[node]).float().mean() for node in source.unique()
    ]
    assert f"Homophily is {torch.stack(alike).mean():.2f}" in result.output
    assert "Columns used: a (number), b (number)." in result.output
    assert re.search(r"GNAN\+ .*\nGNAN-K .*\nGCN .*\nMLP .*\nGuessing ", result.output)

    with (tmp_path / "out" / "predictions.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["id"] for row in rows] == ["007", "NA", "'=1+1", *IDS[3:]]
    assert [row["prediction"] for row in rows[:4]] == [CLASSES[0], "'@b"] * 2
    assert {(row["label"], row["split"]) for row in rows[:4]} == {("", "")}

    graph = read_graph(tmp_path / "edges.csv", tmp_path / "nodes.csv", "kind")
    probabilities = load(tmp_path / "out" / "model", graph, device="cpu").probabilities[:, 1]
    assert [float(row["p(@b)"]) for row in rows] == pytest.approx(probabilities.tolist(), abs=1e-4)

    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert all(escape(text) in report and text not in report for text in (IDS[3], CLASSES[0]))
    links = set(re.findall(r'(?:src|href)="(.{15})', report))
    assert links == {"data:image/png;", "data:text/plain", "predictions.csv"}
    assert "from edges.csv, and the nodes from nodes.csv. Label: kind." in report
    files = {n: unquote(t) for n, t in re.findall(r'download="(.*?)" href=".*?,(.*?)"', report)}
    assert len(files) == 2 * report.count("<table")
    counted = {r["prediction"]: r for r in csv.DictReader(files["counts.csv"].splitlines())}
    for name, row in counted.items():
        assert int(row["all nodes"]) == sum(other["prediction"] == name for other in rows)
    assert [row["nodes without a label"] for row in counted.values()] == ["2", "2"]
    assert "GNAN-K & 1 & " in files["scores.tex"]


def test_the_report_on_gnan_plus_gives_its_gains(command, tmp_path):
    result = CliRunner().invoke(app, [*command, "--method", "gnan-plus", "-p", "norm", "batch"])
    assert result.exit_code == 0, result.output
    graph = read_graph(tmp_path / "edges.csv", tmp_path / "nodes.csv", "kind")
    loaded = load(tmp_path / "out" / "model", graph, device="cpu")
    assert loaded.predictions[:4].tolist() == DATA.y[:4].tolist()
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert f"{loaded.model.gains[1]:.2f} to the shape of the graph" in report
    assert "GNAN+ on your graph" in report


def test_the_command_speaks_before_importing_torch_and_needs_no_optional_library(command, tmp_path):
    result = subprocess.run([sys.executable, "-c", BARE, *command], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stderr.startswith("False Loading")
    assert "pip install matplotlib" in (tmp_path / "out" / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("extra", "message"),
    [(["-p", "seed", "1"], "Unknown setting"), (["--edges", "none.csv"], "Cannot read none.csv")],
)
def test_a_mistake_gets_a_message(command, extra, message):
    result = CliRunner().invoke(app, [*command, *extra])
    assert (result.exit_code, message in result.output) == (1, True)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def comparisons():
    return [fit_best(DATA, "mlp", 1, device="cpu", settings={"max_epochs": n}) for n in (1, 2)]


@pytest.mark.parametrize("name", ["predictions.csv", "report.html", "model/model.json", "model"])
def test_a_file_that_is_no_earlier_result_is_never_replaced(command, comparisons, tmp_path, name):
    (path := tmp_path / "out" / name).parent.mkdir(parents=True)
    path.write_text("id,label,prediction\n")
    before = contents(tmp_path)
    result = CliRunner().invoke(app, command)
    assert (result.exit_code, str(path) in result.output) == (1, True)
    with pytest.raises(FileExistsError):
        save(comparisons[0], tmp_path / "out")
    assert contents(tmp_path) == before


def test_an_earlier_result_is_not_replaced_while_it_is_an_input(command, comparisons, tmp_path):
    table, *_ = save(comparisons[0], tmp_path / "out")
    (tmp_path / "edges.csv").write_text("0,1\n")
    before = contents(tmp_path)
    nodes = str(tmp_path / "out" / "model" / ".." / table.name)
    result = CliRunner().invoke(app, [*command, "--nodes", nodes, "--label", "label"])
    assert (result.exit_code, "is an input" in result.output) == (1, True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("call", ["write_bytes", "write_text", "replace"])
def test_a_result_is_written_whole_or_not_at_all(comparisons, tmp_path, monkeypatch, call):
    save(comparisons[0], tmp_path)
    (tmp_path / "model" / "notes.txt").write_text("mine")
    before, real = contents(tmp_path), getattr(Path, call)

    def failing(*arguments, **options):
        if next(countdown, None) == 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments, **options)

    monkeypatch.setattr(Path, call, failing)
    for survived in range(20):  # Each call fails in turn, until none is left to fail.
        countdown = iter(range(survived, -1, -1))
        try:
            save(comparisons[1], tmp_path)
            break
        except OSError:
            assert contents(tmp_path) == before
    after = contents(tmp_path)
    assert survived > 0
    assert after.keys() == before.keys()
    assert [path.name for path in after if after[path] == before[path]] == ["notes.txt"]


def test_the_commands_options_reach_the_reader_and_the_training(command, tmp_path):
    rows = (f"{n},{n % 2},01/0{n % 9 + 1}/2020,{'ab'[n % 2] if n else '?'}" for n in range(40))
    (tmp_path / "nodes.csv").write_text("\n".join(["id,code,day,kind", *rows]))
    (tmp_path / "edges.csv").write_text("boss,years,clerk\n1,1,2\n3,3,4\n")
    options = "--source boss --target 3 --unknown ? --trust code --day-first --method mlp"
    output = CliRunner().invoke(app, [*command, *options.split()]).output
    assert "2 undirected edges and 2 classes. Nodes without a label: 1." in output
    assert "Columns used: code (number), day (date)." in output
    assert "encodes the label" not in output


def test_only_formulas_gain_an_apostrophe():
    plain, formulas = ["-1", "+2.5", "007", "a=b", "'a"], ["=A1", "-A1", "+1+1", "\t@a", "'=A1"]
    assert list(map(as_text, plain)) == plain
    assert list(map(as_text, formulas)) == [f"'{text}" for text in formulas]


def test_latex_keeps_text_as_text():
    lines = as_latex([["a_b", "50%"], [r"[x]\input{y}", "1 ± 2"]]).splitlines()
    assert lines[1:4:2] == [r"a\_b & 50\% \\", r"{[}x]\textbackslash{}input\{y\} & 1 $\pm$ 2 \\"]
