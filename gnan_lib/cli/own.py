"""The commands on a user's own graph."""

import gc
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from gnan_lib.cli.shared import WITH_PARAMETERS, Device, given_parameters, plain_errors, print_rows

app = typer.Typer()

Edges = Annotated[Path, typer.Option(help="A CSV file with two ids a row.")]
Nodes = Annotated[Path, typer.Option(help="A CSV file with a header, and a row a node.")]
Id = Annotated[str | None, typer.Option(help="The column of ids, if it is not the first.")]
Source = Annotated[
    str | None, typer.Option(help="The column of the edges' start: a name, or 1, 2, ...")
]
Target = Annotated[str | None, typer.Option(help="The column of their end.")]
Weight = Annotated[
    str | None, typer.Option(help="The column of their weights, if it is not called weight.")
]
Decimal = Annotated[str | None, typer.Option(help="The decimal mark, if in doubt.")]
DayFirst = Annotated[
    bool | None, typer.Option("--day-first/--month-first", help="Of dates, if in doubt.")
]
_ENCODING = typer.Option(help="Of both files, such as cp1252.")


def _progress(line: str) -> None:
    typer.echo(f"{line} ...", err=True)


@contextmanager
def _loading() -> Iterator[None]:
    """Around the slow import of PyTorch."""
    # Otherwise a waiting thread spins, and on a busy machine keeps the awaited one off its core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    _progress("Loading PyTorch")
    gc.disable()  # Modules live to the end, so searching them for garbage only costs a second.
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@app.command(context_settings=WITH_PARAMETERS)
def fit(
    context: typer.Context,
    edges: Edges,
    nodes: Nodes,
    label: Annotated[str, typer.Option(help="The column to predict; blank where unknown.")],
    out: Annotated[Path, typer.Option(help="A folder for predictions, model and report.")],
    id: Id = None,
    source: Source = None,
    target: Target = None,
    weight: Weight = None,
    unknown: Annotated[
        list[str] | None, typer.Option(help="A label that means the same as a blank.")
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="A column to leave out.")] = None,
    trust: Annotated[
        list[str] | None, typer.Option(help="A column to use though it seems to leak the label.")
    ] = None,
    categorical: Annotated[
        list[str] | None, typer.Option(help="A column whose numbers name categories.")
    ] = None,
    decimal: Decimal = None,
    day_first: DayFirst = None,
    encoding: Annotated[str, _ENCODING] = "utf-8",
    method: Annotated[
        str, typer.Option(help="best on validation, or gnan-plus, gnan-k, gnan-t or a baseline.")
    ] = "best",
    balance: Annotated[
        bool | None,
        typer.Option(help="Let every class count alike. Default: if their sizes differ threefold."),
    ] = None,
    runs: Annotated[int, typer.Option(min=1, help="Runs of each method to compare.")] = 3,
    seed: Annotated[int, typer.Option(help="The first run's seed.")] = 0,
    device: Device = "auto",
) -> None:
    """Train GNAN+, GNAN-K, a GCN and an MLP on your own graph, and keep the best.

    Change a setting with -p NAME VALUE.
    """
    with plain_errors("Stopped."):
        settings = given_parameters(context.args)
        with _loading():
            from gnan_lib.datasets.sheets import read_graph
            from gnan_lib.own.comparison import fit_best
            from gnan_lib.own.output import check_folder, save

        _progress(f"Reading {nodes} and {edges}")
        graph = read_graph(
            edges,
            nodes,
            label,
            id=id,
            source=source,
            target=target,
            weight=weight,
            unknown=unknown or (),
            ignore=ignore or (),
            categorical=categorical or (),
            decimal=decimal,
            day_first=day_first,
            encoding=encoding,
        )
        out.mkdir(parents=True, exist_ok=True)  # Before training, in case it cannot be used.
        check_folder(out, graph.files)
        comparison = fit_best(
            graph,
            method,
            runs,
            seed,
            device=device,
            settings=settings,
            trust=trust or (),
            balance=balance,
            progress=_progress,
        )
        written = save(comparison, out)
    typer.echo("\n".join(comparison.describe()) + "\n")
    print_rows(comparison.table(), "")
    typer.echo(f"\n{comparison.verdict()}\n")
    confusion = comparison.confusion()
    shown = None if len(confusion) <= 10 else 3  # A wider matrix is left to the report.
    print_rows([dict([*row.items()][:shown]) for row in confusion], "")
    typer.echo(f"\nWrote {', '.join(map(str, written))}")


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="What gnan fit wrote, or the model folder in it.")],
    edges: Edges,
    nodes: Nodes,
    out: Annotated[Path, typer.Option(help="A folder for predictions.csv.")],
    id: Id = None,
    source: Source = None,
    target: Target = None,
    weight: Weight = None,
    decimal: Decimal = None,
    day_first: DayFirst = None,
    encoding: Annotated[str | None, _ENCODING] = None,
    device: Device = "auto",
) -> None:
    """Apply a saved model to new files, which need no label column.

    They are read as the training files were. Give an option only where they differ.
    """
    with plain_errors("Stopped."):
        with _loading():
            from gnan_lib.own import prediction
            from gnan_lib.own.comparison import title
            from gnan_lib.own.output import save_predictions

        columns = {"id": id, "source": source, "target": target, "weight": weight}
        formats = {"decimal": decimal, "day_first": day_first, "encoding": encoding}
        _progress(f"Applying {model} to {nodes} and {edges}")
        fitted = prediction.predict(model, edges, nodes, device, **columns, **formats)
        written = save_predictions(fitted, out)
    graph, counts = fitted.graph, Counter(fitted.labels.values())
    size = f"{len(graph.ids):,} nodes and {graph.edge_index.size(1) // 2:,} undirected edges"
    typer.echo("\n".join([f"{title(fitted.method)} on {size}.", *graph.notes, ""]))
    print_rows([{"prediction": name, "nodes": counts[name]} for name in fitted.classes], "")
    typer.echo(f"\nWrote {written}")
