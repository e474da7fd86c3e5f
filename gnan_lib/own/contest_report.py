"""What a comparison found: a tidy table with paired intervals, as HTML, CSV and LaTeX."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gnan_lib import paths
from gnan_lib.datasets.table import DataSet
from gnan_lib.files import together
from gnan_lib.own.entrant import Entrant
from gnan_lib.own.output import check_file
from gnan_lib.site import table_csv, tables, theme
from gnan_lib.site.markup import document
from gnan_lib.site.page import earlier_runs, listed
from gnan_lib.site.table_latex import latex
from gnan_lib.study.results import Results
from gnan_lib.study.statistics import Estimate, paired_difference
from gnan_lib.study.store import Store

_SUBJECT = "beside the methods of the study"
# Each file, and words near its beginning by which an earlier one is known.
_FILES = {
    "comparison.html": _SUBJECT,
    "comparison.csv": ",lead,low,high,",
    "comparison.tex": _SUBJECT,
}
_METRICS = {"accuracy": "accuracy", "roc_auc": "ROC AUC"}


def check_folder(folder: Path) -> None:
    """Refuse a folder that cannot be made, or in which another file would be lost."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, words in _FILES.items():
        check_file(folder / name, words)


def _terms(frame: pd.DataFrame, name: str, datasets: Mapping[str, DataSet[Any]]) -> list[str]:
    """Exactly what is compared: a sentence or two for the data sets that share their terms."""
    terms: dict[str, list[str]] = {}
    for dataset, rows in frame.groupby("dataset", sort=False):
        row, own, rivals = datasets[dataset], rows.iloc[0], rows.iloc[1:]
        text = f"{_METRICS[own.metric]} on {own.n} {'seed' if own.n == 1 else 'seeds'} of one split"
        if row.splits > 1:
            share = "all" if own.n == row.splits else f"the first {own.n} of"
            text = f"{_METRICS[own.metric]} on {share} {row.splits} splits"
        if own.trials and own.trials < (theirs := rivals.trials.max()):
            text += (
                f"; {name} had only {own.trials} of the {theirs} search trials that each rival had"
            )
        elif own.trials:
            text += f", with {own.trials} search {'trial' if own.trials == 1 else 'trials'} each"
        reused, total = rivals.published.sum(), rivals.n.sum()
        count = {0: "none", total: "all"}.get(reused, reused)
        text += f"; {count} of the rivals' runs are published ones."
        terms.setdefault(text, []).append(row.title)
    return [f"{listed(titles)}: {text}" for text, titles in terms.items()]


@dataclass(frozen=True)
class Contest:
    """What :func:`~gnan_lib.own.contest.compare` found. A notebook shows it as a table.

    Attributes:
        frame: A row a data set and method, with scores in percent: ``metric``, ``mean``, ``std``
            and ``n``; your model's paired ``lead`` over that method, from ``low`` to ``high`` at
            95 %; the ``trials`` of its search; and how many of its runs are ``published`` ones.
        notes: What a reader of the table should know.
        results: The records behind it.
    """

    name: str
    frame: pd.DataFrame
    notes: list[str]
    results: Results = field(repr=False)
    titles: Mapping[str, str] = field(repr=False)

    @classmethod
    def of(
        cls,
        entrant: Entrant,
        datasets: Mapping[str, DataSet[Any]],
        results: Results,
        trials: Mapping[tuple[str, str], int | None],
        store: Store,
    ) -> "Contest":
        """From cells in which the entrant comes first on each data set."""
        own: dict[str, np.ndarray] = {}
        rows, name = [], entrant.name
        for (dataset, method), records in results.by_cell.items():
            metric = datasets[dataset].metrics[0]
            scores = 100 * np.array([record.metrics[f"test_{metric}"] for record in records])
            lead = Estimate(np.nan, np.nan, np.nan, 0)
            if own.setdefault(dataset, scores) is not scores:
                lead = paired_difference(own[dataset], scores, datasets[dataset].test_to_train)
            files = (store.find(record.spec) for record in records)
            rows.append(
                {
                    "dataset": dataset,
                    "method": method if lead.n else name,
                    "metric": metric,
                    "mean": scores.mean(),
                    "std": pd.Series(scores).std(),
                    "n": len(scores),
                    "lead": round(lead.mean, 4) + 0.0,
                    "low": lead.low,
                    "high": lead.high,
                    "trials": trials[dataset, method],
                    "published": sum(paths.PUBLISHED in file.parents for file in files if file),
                }
            )
        frame = pd.DataFrame(rows).round(4)
        titles = {key: row.title for key, row in datasets.items()}
        notes = [
            *_terms(frame, name, datasets),
            *["One run gives no interval."] * bool((frame.n == 1).any()),
            *filter(None, [earlier_runs(record.spec for record in results.records())]),
            *(note for row in datasets.values() for note in getattr(row.source, "notes", ())),
        ]
        return cls(name, frame, notes, results, titles)

    @property
    def caption(self) -> str:
        """What the table shows, and the notes."""
        return " ".join(
            [
                f"{self.name} {_SUBJECT}: test scores in percent, with their standard deviation. "
                f"A lead is {self.name}'s score less the row's, paired by split and seed, with a "
                "95 % interval that is widened where splits overlap.",
                *self.notes,
            ]
        )

    def table(self) -> pd.DataFrame:
        """The frame as text."""
        rows = {}
        for row in self.frame.itertuples():
            own, lead = np.isnan(row.lead), Estimate(row.lead, row.low, row.high, row.n)
            method = f"{self.name} (yours)" if own else theme.title(row.method)
            rows[f"{self.titles[row.dataset]}: {method}"] = {
                "Score": f"{row.mean:.1f}" + f" ± {row.std:.1f}" * (row.n > 1),
                f"Lead of {self.name}": "–" if own else f"{lead:+z.1f}",
            }
        return pd.DataFrame(rows).T

    def _repr_html_(self) -> str:
        return str(tables.plain(self.table(), self.caption, self.frame, name="comparison").data)

    def _settings(self) -> str:
        rows = [
            {"Data set": self.titles[run.dataset], "Split": run.split, "Seed": run.seed}
            | json.loads(run.settings["drawn"])
            | {name: run.settings[name] for name in ("lr", "weight_decay")}
            for run in (record.spec for record in self.results.records())
            if "drawn" in run.settings
        ]
        if not rows:
            return ""
        shown = pd.DataFrame(rows, dtype=object).set_index("Data set")
        return str(tables.plain(shown, f"The settings that validation chose for {self.name}.").data)

    def save(self, folder: Path | str) -> list[Path]:
        """Write ``comparison.html``, ``.csv`` and ``.tex``, all or none, and return them."""
        check_folder(folder := Path(folder))
        cells = self.table().map(escape).rename(index=escape)
        body = self._repr_html_() + self._settings()
        texts = (
            document(f"{self.name} {_SUBJECT}", body, "table { white-space: nowrap }"),
            table_csv.csv(self.frame),
            latex(cells, self.caption),
        )
        with together(folder) as scratch:
            for name, text in zip(_FILES, texts, strict=True):
                (scratch / name).write_text(text, encoding="utf-8")
        return [folder / name for name in _FILES]
