"""From cells to their records: train what is missing, then hand back a tidy data frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import TYPE_CHECKING

from gnan_lib import paths
from gnan_lib.study.spec import Cell, RunSpec
from gnan_lib.study.store import Record, Store

if TYPE_CHECKING:
    import pandas as pd


def runs_of(cells: Sequence[Cell]) -> list[RunSpec]:
    """Every cell's first run, then every second, and so on: a sweep cut short stays balanced."""
    rounds = zip_longest(*(cell.runs for cell in cells))
    return [spec for runs in rounds for spec in runs if spec]


@dataclass(frozen=True)
class Results:
    """Cells, and the records behind them by (data set, row label)."""

    cells: Sequence[Cell]
    by_cell: dict[tuple[str, str], list[Record]]

    @classmethod
    def read(cls, cells: Sequence[Cell], store: Store) -> "Results":
        """Whatever ``store`` holds of these cells. Trains nothing."""
        found = {(c.dataset, c.method): list(filter(None, map(store.get, c.runs))) for c in cells}
        return cls(cells, found)

    def records(self, dataset: str | None = None, method: str | None = None) -> list[Record]:
        """The records of one cell, one data set, one row, or all."""
        return [
            record
            for (cell_dataset, cell_method), records in self.by_cell.items()
            if dataset in (None, cell_dataset) and method in (None, cell_method)
            for record in records
        ]

    @cached_property
    def frame(self) -> "pd.DataFrame":
        """One row a run: dataset, method, split, seed, seconds, then each metric as a fraction."""
        import pandas as pd

        return pd.DataFrame(
            {
                "dataset": dataset,
                "method": method,
                "split": record.spec.split,
                "seed": record.spec.seed,
                "seconds": record.seconds,
                **record.metrics,
            }
            for (dataset, method), records in self.by_cell.items()
            for record in records
        )


def published(cells: Sequence[Cell]) -> Results:
    """Whatever is published of these cells."""
    return Results.read(cells, Store(paths.PUBLISHED))


def collect(cells: Sequence[Cell], *, device: str = "auto", workers: int | None = None) -> Results:
    """The records of ``cells``; those that are neither published nor yours are trained first."""
    store, runs = Store(), runs_of(cells)
    if not all(map(store.find, runs)):
        from gnan_lib.study.sweep import sweep

        sweep(runs, store, device=device, workers=workers)
    return Results.read(cells, store)
