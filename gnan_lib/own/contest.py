"""Enter a reader's model in the study's comparisons: the fair fight, or that of graph poolings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gnan_lib.choices import Names, check_choice, check_counts, chosen
from gnan_lib.datasets.fingerprint import fingerprint
from gnan_lib.datasets.node import MASKS
from gnan_lib.datasets.objects import as_graph
from gnan_lib.datasets.own import Graph
from gnan_lib.datasets.screening import screened
from gnan_lib.datasets.table import GRAPH_SETS, NODE_SETS, DataSet, tu_set
from gnan_lib.methods import GRAPH_METHODS
from gnan_lib.own.contest_report import Contest, check_folder
from gnan_lib.own.entrant import Entrant
from gnan_lib.own.entrant_runs import Runner
from gnan_lib.study.execute import execute
from gnan_lib.study.experiments import fair_fight
from gnan_lib.study.experiments import graph as pooling
from gnan_lib.study.results import Results, runs_of
from gnan_lib.study.spec import Cell, RunSpec
from gnan_lib.study.store import Store
from gnan_lib.study.sweep import sweep

SPLITS = 10
SMALL = 500
"""A reader's graph with fewer nodes gets a search on each split, as the WebKB graphs do."""


def _named(name: str) -> DataSet[Any]:
    known: dict[str, DataSet[Any]] = {**NODE_SETS, **GRAPH_SETS}
    if name.lower().startswith("tu:"):
        return GRAPH_SETS.get(name[3:].lower()) or tu_set(name[3:])
    check_choice("data set", name.lower(), [*known, "tu:NAME"])
    return known[name.lower()]


def _own(data: Any, trust: Sequence[str]) -> DataSet[Graph]:
    graph = screened(as_graph(data), trust)
    splits = graph.splits or SPLITS
    parts = [graph.split(index) for index in range(min(splits, SPLITS))]
    if not all(part["test_mask"].any() for part in parts):
        raise ValueError("The graph has no labelled test node, so there is nothing to compare on.")
    content = fingerprint(
        *(graph.x, graph.edge_index, graph.y, np.array(sorted(graph.unused), np.int64)),
        *(part[mask] for part in parts for mask in MASKS),
    )
    overlap = float(parts[0]["test_mask"].sum() / parts[0]["train_mask"].sum()) * (splits > 1)
    return DataSet("own", "Your graph", graph, content, splits, overlap)


def _datasets(graphs: Any, trust: Sequence[str]) -> list[DataSet[Any]]:
    if not isinstance(graphs, str | list | tuple):
        return [_own(graphs, trust)]
    names = graphs.split(",") if isinstance(graphs, str) else graphs
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError("graphs must name at least one data set, or be one graph of your own.")
    rows = list({row.name: row for row in (_named(name.strip()) for name in names)}.values())
    if len({type(row.source) for row in rows}) > 1:
        raise ValueError(
            "Node classifiers and graph poolings are compared apart, but "
            f"{', '.join(row.name for row in rows)} are data sets of both kinds."
        )
    return rows


@dataclass(frozen=True)
class _Plan:
    """What was asked for. ``None`` is the study's choice."""

    entrant: Entrant
    against: Names | None
    trials: int | None
    splits: int | None
    epochs: int | None

    @property
    def method(self) -> str:
        """The entrant's name in records, which no row of the study has."""
        return f"own-{self.entrant.name}"

    def count(self, row: DataSet[Any], usual: int = SPLITS) -> int:
        """Runs of each method. Runs on a repeated split would make an interval too narrow."""
        if row.splits > 1 and (self.splits or 0) > row.splits:
            raise ValueError(f"{row.title} has {row.splits} splits, not {self.splits}.")
        return self.splits or (min(usual, row.splits) if row.splits > 1 else usual)

    def searches(self, row: DataSet[Any]) -> list[Cell]:
        """The entrant's first. Where the others' are published they keep those, unless outdone."""
        trials = self.trials or fair_fight.TRIALS
        published = row.name in fair_fight.GRAPHS and not self.epochs
        theirs = max(trials, fair_fight.TRIALS) if published else trials
        small = isinstance(row.source, Graph) and len(row.source.ids) < SMALL and row.splits > 1
        count = self.count(row) if small or row.name in fair_fight.SMALL else 1
        limit = {"max_epochs": self.epochs} if self.epochs else {}
        cells = []
        for label in chosen("method", self.against, fair_fight.MODELS):
            runs = fair_fight.search_runs(row, label, "published", theirs, count)
            settings = {**runs[0].settings, "fixed": {**runs[0].settings["fixed"], **limit}}
            cells.append(Cell(row.name, label, tuple(replace(r, settings=settings) for r in runs)))
        ranges = fair_fight.shared_ranges(row.name)
        space = {name: ranges[name] for name in ("lr", "weight_decay")}
        fixed = fair_fight.protocol(row.name, "published") | limit | {"code": self.entrant.digest}
        return self._first(cells, 1, {"space": space, "fixed": fixed, "trials": trials})

    def _first(self, rivals: list[Cell], revision: int, settings: Mapping[str, Any]) -> list[Cell]:
        """The entrant on the rivals' splits and seeds, and then the rivals."""
        runs = tuple(
            replace(run, method=self.method, revision=revision, settings=settings)
            for run in rivals[0].runs
        )
        return [Cell(rivals[0].dataset, self.method, runs), *rivals]

    def poolings(self, row: DataSet[Any]) -> list[Cell]:
        """The entrant's first. Nothing is searched: every pooling trains alike."""
        count = self.count(row, min(SPLITS, pooling.protocol_of("published", row.name).splits))
        methods = chosen("method", self.against or pooling.METHODS, GRAPH_METHODS)
        cells = pooling.classification("published", row, methods, count, 1, epochs=self.epochs)
        # The network round the pooling is the study's, so its revision holds for the entrant too.
        revision = max(method.revision for method in GRAPH_METHODS.values())
        settings = {**cells[0].runs[0].settings, "code": self.entrant.digest}
        return self._first(cells, revision, settings)


def _rehearsal(spec: RunSpec) -> RunSpec:
    """One epoch of one trial."""
    if "fixed" not in spec.settings:
        return replace(spec, settings={**spec.settings, "epochs": 1})
    fixed = {**spec.settings["fixed"], "max_epochs": 1}
    return replace(spec, settings={**spec.settings, "fixed": fixed, "trials": 1})


def compare(
    model: str | type,
    graphs: Any,
    out: Path | str | None = None,
    *,
    trials: int | None = None,
    splits: int | None = None,
    epochs: int | None = None,
    against: Names | None = None,
    trust: Sequence[str] = (),
    store: Path | str | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
) -> Contest:
    """Compare your node classifier or graph pooling with the study's, on the same splits and seeds.

    Args:
        model: ``"FILE.py:CLASS"``, or a class that is defined in a file.
        graphs: Names of data sets, such as ``"texas,cora"``, ``"proteins"`` or ``"tu:ENZYMES"``;
            or your own graph, as ``fit`` takes it. Sets of many graphs make ``model`` a pooling.
        out: A folder for ``comparison.html``, ``.csv`` and ``.tex``.
        trials: Of each search; by default the study's 20. No rival gets fewer than your model.
        splits: Use the first so many splits, or seeds where there is one split.
        epochs: Another limit than the study's, for every method. No published run then counts.
        against: The rivals; by default those of the study's table.
        trust: Features of your own graph to use even if they seem to give the label away.
        store: Where records go; by default ``out/runs``, or without ``out``, ``data/runs``.
        workers: Runs at a time.
        scheduler: The address of a Dask scheduler whose workers do the training.
    """
    check_counts(trials=trials, splits=splits, epochs=epochs, workers=workers)
    plan = _Plan(Entrant.of(model), against, trials, splits, epochs)
    rows = {row.name: row for row in _datasets(graphs, trust)}
    pools = any(isinstance(row.source, str) for row in rows.values())
    first = [
        cell for row in rows.values() for cell in (plan.poolings if pools else plan.searches)(row)
    ]
    if out is not None:
        check_folder(Path(out))
    records = Store(store or (out and Path(out, "runs")))
    runner = Runner(plan.entrant, rows)
    train = partial(
        sweep, store=records, device=device, workers=workers, scheduler=scheduler, runner=runner
    )

    # A fault in the model shows within seconds, and once, rather than after the others' runs.
    entered = (run for cell in first if cell.method == plan.method for run in cell.runs)
    for run in {run.dataset: run for run in entered if not records.find(run)}.values():
        execute(_rehearsal(run), "cpu" if scheduler else device, runner=runner)
    train(runs_of(first))
    cells = first
    if not pools:
        cells = [
            fair_fight.tuned(cell, plan.count(row), row.splits, records)
            for cell in first
            for row in [rows[cell.dataset]]
        ]
        train(runs_of(cells))
    searched = {(c.dataset, c.method): c.runs[0].settings.get("trials") for c in first}
    contest = Contest.of(plan.entrant, rows, Results.read(cells, records), searched, records)
    if epochs:
        contest.notes.append(f"Every method was held to {epochs} epochs.")
    if pools and trials:
        contest.notes.append("The number of trials had no effect, since poolings are not searched.")
    if out is not None:
        contest.save(out)
    return contest
