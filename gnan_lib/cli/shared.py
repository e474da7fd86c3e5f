"""Options, errors and output that several commands have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from gnan_lib.choices import literal
from gnan_lib.errors import StudyError

Profile = Annotated[str, typer.Option(help="How many runs: published, quick or paper.")]
Device = Annotated[str, typer.Option(help="auto (the GPU, if there is one), cpu, cuda or cuda:N.")]
# Typer cannot declare a repeated option of two values, so `-p NAME VALUE` is read from the rest.
WITH_PARAMETERS = {"allow_extra_args": True, "ignore_unknown_options": True}


@contextmanager
def plain_errors(
    stopped: str = "Stopped. Finished runs are kept; the same command resumes.",
) -> Iterator[None]:
    try:
        yield
    except (StudyError, ValueError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
    except ModuleNotFoundError as error:
        extra = "cluster" if error.name == "distributed" else "book"
        typer.echo(f"Error: {error}. Install gnan-lib with its {extra} extra.", err=True)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        typer.echo(stopped, err=True)
        raise typer.Exit(130) from None


def typed_parameters(words: list[str]) -> dict[str, str]:
    """``-p NAME VALUE`` triples, as they were typed."""
    if len(words) % 3 or set(words[::3]) - {"-p", "--parameter"}:
        raise ValueError(f"Expected -p NAME VALUE, any number of times, but got: {' '.join(words)}")
    return dict(zip(words[1::3], words[2::3], strict=True))


def given_parameters(words: list[str]) -> dict[str, Any]:
    """``-p NAME VALUE`` triples. A value is a Python literal, or else text."""
    return {name: literal(text) for name, text in typed_parameters(words).items()}


def print_rows(rows: list[dict[str, Any]], digits: str) -> None:
    """Aligned columns; Rich's tables take too long over hundreds of rows."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names]
    for row in rows:
        values = ("-" if row.get(name) is None else row[name] for name in names)
        lines.append([format(v, digits) if isinstance(v, float) else str(v) for v in values])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())
