"""The command that enters a user's model in the study's comparisons."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gnan_lib.cli.shared import WITH_PARAMETERS, Device, given_parameters, plain_errors, print_rows

app = typer.Typer()


def _read(edges: Path, nodes: Path, label: str, options: dict[str, Any]) -> Any:
    import inspect

    from gnan_lib.choices import check_choice
    from gnan_lib.datasets.sheets import read_graph

    accepted = dict(list(inspect.signature(read_graph).parameters.items())[3:])
    for name, value in options.items():
        check_choice("way to read the files", name, accepted)
        if accepted[name].default == () and not isinstance(value, list | tuple):
            options[name] = str(value).split(",")
    return read_graph(edges, nodes, label, **options)


@app.command(context_settings=WITH_PARAMETERS)
def compare(
    context: typer.Context,
    model: Annotated[str, typer.Argument(help="FILE.py:CLASS, a node classifier or a pooling.")],
    out: Annotated[Path, typer.Option(help="A folder for the tables and the records.")],
    graphs: Annotated[
        str | None, typer.Option(help="Such as texas,cora; for a pooling, proteins or tu:ENZYMES.")
    ] = None,
    edges: Annotated[
        Path | None, typer.Option(help="Your own graph, as gnan fit reads it.")
    ] = None,
    nodes: Annotated[Path | None, typer.Option(help="Its table of nodes.")] = None,
    label: Annotated[str | None, typer.Option(help="Its column to predict.")] = None,
    trust: Annotated[
        list[str] | None, typer.Option(help="A column to use though it seems to leak the label.")
    ] = None,
    trials: Annotated[int | None, typer.Option(min=1, help="Of a search. Default: 20.")] = None,
    splits: Annotated[int | None, typer.Option(min=1, help="Only the first so many.")] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="Another limit, under which the rivals retrain too.")
    ] = None,
    against: Annotated[str | None, typer.Option(help="Only these rivals, such as mlp,gcn.")] = None,
    store: Annotated[Path | None, typer.Option(help="For records. Default: OUT/runs")] = None,
    device: Device = "auto",
    workers: Annotated[int | None, typer.Option(min=1, help="Runs at a time.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address.")] = None,
) -> None:
    """Compare your model with the study's, on the same splits and with the same search.

    Say how to read your own graph's files with -p NAME VALUE, such as -p ignore name.
    """
    with plain_errors():
        reading = given_parameters(context.args)
        if (
            any((edges, nodes, label, reading, trust))
            if graphs
            else not (edges and nodes and label)
        ):
            raise ValueError(
                "Give either --graphs, or your own graph as --edges, --nodes and --label. "
                "--trust and -p are for your own graph."
            )
        from gnan_lib.own.contest import compare as enter

        contest = enter(
            model,
            _read(edges, nodes, label, reading) if edges and nodes and label else graphs,
            out,
            trials=trials,
            splits=splits,
            epochs=epochs,
            against=against,
            trust=trust or (),
            store=store,
            device=device,
            workers=workers,
            scheduler=scheduler,
        )
    print_rows(contest.table().reset_index(names="").to_dict("records"), "")
    typer.echo(f"\n{contest.caption}\nWrote comparison.html, .csv and .tex in {out}")
