"""Every experiment and table of the study, and the tables' cells as plain numbers."""

import csv
import pkgutil
import statistics
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from gnan_lib import paths
from gnan_lib.study import experiments as definitions
from gnan_lib.study.results import Results, published
from gnan_lib.study.spec import Experiment, Table


class Reported(NamedTuple):
    """A number as a paper prints it; scores are in percent."""

    mean: float
    std: float | None


def _modules() -> list[Any]:
    names = (module.name for module in pkgutil.iter_modules(definitions.__path__))
    return [import_module(f"{definitions.__name__}.{name}") for name in names]


def experiments() -> dict[str, Experiment]:
    """By the name that ``gnan sweep`` takes."""
    return {k: v for module in _modules() for k, v in getattr(module, "EXPERIMENTS", {}).items()}


def tables() -> dict[str, Table]:
    """By name, such as ``gnan-2``."""
    found = {table.name: table for m in _modules() for table in getattr(m, "TABLES", ())}
    return dict(sorted(found.items()))


@cache
def reported(table: str) -> dict[tuple[str, str, str], Reported]:
    """The paper's numbers by (data set, method, metric)."""
    if (own := tables().get(table)) is None:
        return _printed(table)
    rows = {key: v for name in own.printed_in or [table] for key, v in _printed(name).items()}
    return rows | {
        (dataset, ours, metric): value
        for ours, theirs in own.printed_as.items()
        for (dataset, method, metric), value in rows.items()
        if method == theirs
    }


def _printed(table: str) -> dict[tuple[str, str, str], Reported]:
    with (paths.REPORTED / f"{table}.csv").open(encoding="utf-8", newline="") as file:
        return {
            (row["dataset"], row["method"], row["metric"]): Reported(
                float(row["mean"]), float(row["std"]) if row["std"] else None
            )
            for row in csv.DictReader(file)
        }


def side_by_side(table: Table, results: Results) -> dict[tuple[str, str, str], dict[str, Any]]:
    """By (data set, method, metric), a row for each number that we or the paper have.

    Scores are in percent, and ``std`` is the sample deviation. What there is not, is None.
    """
    rows, theirs = {}, {} if table.ours else reported(table.name)
    for (dataset, method), records in results.by_cell.items():
        for metric, field in table.metrics.items():
            scores = [100 * record.metrics[field] for record in records if field in record.metrics]
            paper = theirs.get((dataset, method, metric))
            if scores or paper:
                rows[dataset, method, metric] = {
                    "table": table.name,
                    "dataset": dataset,
                    "method": method,
                    "metric": metric,
                    "mean": round(statistics.fmean(scores), 4) if scores else None,
                    "std": round(statistics.stdev(scores), 4) if len(scores) > 1 else None,
                    "n": len(scores) or None,
                    "paper": paper and paper.mean,
                    "paper_std": paper and paper.std,
                }
    return rows


def summarise(table: Table, results: Results) -> list[dict[str, Any]]:
    """The rows of :func:`side_by_side` that have runs, as ``gnan results`` prints them."""
    rows = (row for row in side_by_side(table, results).values() if row["n"])
    return [{name: row[name] for name in row if name != "paper_std"} for row in rows]


def published_cells(only: str | None = None) -> list[dict[str, Any]]:
    """The rows of :func:`summarise` for one table or all, from the published records alone."""
    read = cache(lambda experiment: published(experiment("published")))
    wanted = [table for table in tables().values() if only in (None, table.name)]
    return [row for table in wanted for row in summarise(table, read(table.experiment))]
