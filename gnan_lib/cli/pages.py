"""The commands that execute chapters and build the book."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gnan_lib.cli.shared import WITH_PARAMETERS, Device, Profile, plain_errors, typed_parameters

app = typer.Typer()
Store = Annotated[
    Path | None,
    typer.Option(help="Show this folder's runs beside the published ones, and put new ones there."),
]


def _check_store(store: Path | None, changed: bool) -> None:
    """With nothing to train, a misspelt folder would show the published runs and no others."""
    if store and not changed and not store.is_dir():
        raise ValueError(f"{store} is not a folder. `gnan sweep --afresh --store` makes one.")


@app.command(context_settings=WITH_PARAMETERS)
def book(
    context: typer.Context,
    profile: Profile = "published",
    device: Device = "auto",
    out: Annotated[Path, typer.Option(help="The site goes to OUT/html.")] = Path("_build"),
    store: Store = None,
) -> None:
    """Execute every chapter and build the HTML book. Any warning fails the build.

    -p NAME VALUE goes to every chapter that has such a parameter, and -p CHAPTER.NAME VALUE to one.
    """
    with plain_errors():
        from gnan_lib.site.book import build

        typed = typed_parameters(context.args)
        _check_store(store, changed=bool(typed) or profile != "published")
        front = build(out, profile, device, typed, store)
        typer.echo(f"The book is at {front}")


@app.command(context_settings=WITH_PARAMETERS)
def run(
    context: typer.Context,
    notebook: Annotated[str, typer.Argument(help="A chapter's name, or a notebook's path.")],
    out: Annotated[Path | None, typer.Option(help="Default: _build/runs/NAME.ipynb")] = None,
    store: Store = None,
) -> None:
    """Execute one notebook. Override its parameters with -p NAME VALUE."""
    with plain_errors():
        from gnan_lib.site import notebooks

        source = notebooks.locate(notebook)
        output = out or Path("_build", "runs", f"{source.stem}.ipynb")
        typed = typed_parameters(context.args)
        _check_store(store, changed=bool(typed))
        notebooks.execute(source, output, typed, store=store, stderr=sys.stderr)
        typer.echo(f"Wrote {output}")


@app.command(name="notebooks")
def write_notebooks() -> None:
    """Write each chapter as notebooks/NAME.ipynb, for Jupyter or plain papermill."""
    with plain_errors():
        from gnan_lib.site import notebooks

    for source in notebooks.chapters().values():
        target = source.with_suffix(".ipynb")
        if target.exists():  # It may hold the reader's edits.
            typer.echo(f"Kept {target}; delete it to get a fresh copy.")
        else:
            typer.echo(f"Wrote {notebooks.convert(source, target)}")
