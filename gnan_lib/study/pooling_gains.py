"""Paired gains of one pooling over another, for the pooling paper's chapters and claims."""

import pandas as pd

from gnan_lib.study.catalog import reported
from gnan_lib.study.results import Results
from gnan_lib.study.spec import Table
from gnan_lib.study.statistics import Estimate, mean_interval

ALL = "all metrics"
"""The column of a :class:`TextScores` that averages the others."""


def split_gains(results: Results, method: str, rival: str) -> dict[str, pd.Series]:
    """By data set, a method's test accuracy less a rival's, in points, on each split of both.

    Repeats on one split share its test graphs, so they count as one.
    """
    if results.frame.empty:
        return {}
    scores = 100 * results.frame.pivot_table("test_accuracy", ["dataset", "split"], "method")
    both = scores.reindex(columns=[method, rival]).dropna()
    gains = both[method] - both[rival]
    return {name: gains[name] for name in results.frame.dataset.unique() if name in gains.index}


class TextScores:
    """A text table's scores in percent, with a column for each task and metric, and ``ALL``.

    Attributes:
        columns: Such as ``"mrpc f1"``: the paper's columns that have runs. A task that the paper
            lacks has all its metrics.
        ours: One row a method, seed and precision. ``ALL`` is NaN unless the row has every column.
        paper: One row a method, with NaN where the paper has no number.
    """

    def __init__(self, table: Table, results: Results) -> None:
        printed = reported(table.name)
        tasks, metrics = {key[0] for key in printed}, {key[::2] for key in printed}
        rows = [
            (method, run.spec.seed, run.environment["precision"], f"{task} {metric}", 100 * score)
            for (task, method), records in results.by_cell.items()
            for run in records
            for metric, field in table.metrics.items()
            if (score := run.metrics.get(field)) is not None
            and ((task, metric) in metrics or task not in tasks)
        ]
        if not rows:
            raise ValueError(
                f"{table.name} shows {', '.join(table.metrics)}, and none of these tasks has any "
                "of them. Add a task that has."
            )
        runs = pd.DataFrame(rows, columns=["method", "seed", "precision", "column", "score"])
        self.methods, self.columns = list(runs.method.unique()), list(runs.column.unique())
        ours = runs.pivot(index=["method", "seed", "precision"], columns="column", values="score")
        theirs = {(m, f"{task} {metric}"): cell.mean for (task, m, metric), cell in printed.items()}
        self.ours = self._with_mean(ours.loc[self.methods])
        self.paper = self._with_mean(pd.Series(theirs).unstack().reindex(self.methods))

    def _with_mean(self, scores: pd.DataFrame) -> pd.DataFrame:
        scores = scores.reindex(columns=self.columns)
        return scores.assign(**{ALL: scores.mean(axis=1, skipna=False)})

    def gains(self, over: str = "cls") -> pd.DataFrame:
        """The other rows of ``ours``, less the run of ``over`` with the same seed and precision."""
        others = self.ours.drop(over, level="method")
        return others - self.ours.loc[over].reindex(others.index.droplevel("method")).to_numpy()

    def gain(self, method: str, over: str = "cls", column: str = ALL) -> Estimate | None:
        """The mean gain and its interval, if the two methods share a seed."""
        gains = self.gains(over)[column].xs(method).dropna()
        return mean_interval(gains) if len(gains) else None

    def paper_gains(self, over: str = "cls") -> pd.DataFrame:
        """As :meth:`gains`, with one row a method."""
        return self.paper.drop(over) - self.paper.loc[over]

    def noise(self, column: str = ALL) -> tuple[float, int]:
        """The standard deviation of one seed's gain over CLS pooling, and its degrees of freedom.

        It is pooled over the methods that have several seeds, and NaN if none has.
        """
        by_method = self.gains()[column].dropna().groupby("method")
        freedom = by_method.count() - 1
        variance = (by_method.var() * freedom / freedom.sum()).sum(min_count=1)
        return variance**0.5, freedom.sum()
