"""The commands that judge the papers' claims and check the records behind them."""

import json
from pathlib import Path
from typing import Annotated

import typer

from gnan_lib.cli.shared import Device, plain_errors

app = typer.Typer()


@app.command()
def claims(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Print each claim of the two papers, whether it reproduces, and whether it is robust."""
    with plain_errors():
        from gnan_lib.study.claims import as_row
        from gnan_lib.study.claims import claims as judge
        from gnan_lib.study.superseded import CHANGE
        from gnan_lib.study.verdicts import WORDS

        found = judge()
    if as_json:
        typer.echo(json.dumps([as_row(claim) for claim in found], indent=1))
    for claim in [] if as_json else found:
        lines = [f"{claim.source}: “{claim.quote}”", claim.stated, claim.note]
        for question, answer in {"Reproduces": claim.reproduces, "Robust": claim.robust}.items():
            if answer:
                number = f", {answer.number}" if answer.ours else ""
                lines.append(f"{question}: {WORDS[answer.verdict]}{number}")
                lines += [f"  {detail}" for detail in (answer.measured, answer.why) if detail]
        heading = f"{claim.text}{' †' * claim.earlier}"
        typer.echo("\n  ".join([heading, *filter(None, lines), claim.link]) + "\n")
    if earlier := sum(claim.earlier for claim in found):
        typer.echo(
            f"† {earlier} claims rest on runs of an earlier revision, made {CHANGE}. Their "
            "verdicts may change when those are made again.",
            err=as_json,
        )


@app.command()
def verify(
    dataset: Annotated[
        list[str] | None, typer.Option(help="Only these: webkb, or names such as texas,cora.")
    ] = None,
    budget: Annotated[float, typer.Option(help="Seconds to spend on retraining.")] = 60,
    runs: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    seed: Annotated[int, typer.Option(help="Another seed draws another sample.")] = 0,
    store: Annotated[Path | None, typer.Option(help="Default: the published records.")] = None,
    device: Device = "auto",
    tolerant: Annotated[bool, typer.Option(help="Never demand identical results.")] = False,
    seal: Annotated[
        bool, typer.Option(help="Accept the published records as they are now.")
    ] = False,
) -> None:
    """Check the records against themselves and their seals, then retrain a sample.

    A run must be identical on the hardware and versions of its record.
    Elsewhere its score may move by three standard errors of a difference.
    """
    from gnan_lib.choices import names
    from gnan_lib.study.verify import verify as check

    with plain_errors("Stopped."):
        verdict = check(
            store,
            names(",".join(dataset)) if dataset else (),
            budget=budget,
            runs=runs,
            seed=seed,
            device=device,
            tolerant=tolerant,
            seal=seal,
            say=typer.echo,
        )
    typer.echo(str(verdict))
    raise typer.Exit(1 if verdict.faults else 0)
