"""Node classifiers side by side: their means, ranks and paired leads."""

import numpy as np
import pandas as pd

from gnan_lib.study.catalog import reported
from gnan_lib.study.experiments.node_settings import overlap
from gnan_lib.study.results import Results
from gnan_lib.study.statistics import Estimate, mean_interval, over_splits, paired_difference

OURS = ("gnan-k", "gnan-2hop", "gnan-plus")
"""The methods of the fair fight that are not baselines."""


class Standings:
    """Test scores in percent, each in the metric that its run was stopped on.

    Attributes:
        metrics: By graph, such as ``accuracy`` or ``roc_auc``.
        scores: By graph and method, one a run.
        means: Graphs by methods.
        baselines: The columns of ``means`` that are not ``OURS``.
        ranks: By method, the mean over graphs; 1 is best, and methods that tie share their ranks.
    """

    def __init__(self, results: Results) -> None:
        self.metrics = {
            record.spec.dataset: record.spec.settings.get("metric", "accuracy")
            for record in results.records()
        }
        self.scores = {
            (graph, method): 100
            * np.array([r.metrics[f"test_{self.metrics[graph]}"] for r in runs])
            for (graph, method), runs in results.by_cell.items()
            if runs
        }
        self._splits = {key: [r.spec.split for r in runs] for key, runs in results.by_cell.items()}
        means: dict[str, dict[str, float]] = {}
        for (graph, method), scores in self.scores.items():
            means.setdefault(graph, {})[method] = scores.mean()
        self.means = pd.DataFrame(means).T
        self.baselines = self.means.drop(columns=list(OURS), errors="ignore")
        self.ranks = self.means.round(3).rank(axis=1, ascending=False).mean()

    def _interval(self, graph: str, method: str, values: np.ndarray) -> Estimate:
        """Several seeds of one split count as one, unless the graph has no other split."""
        if not overlap(graph):
            return mean_interval(values)
        return over_splits(values, self._splits[graph, method], overlap(graph)).interval

    def score(self, graph: str, method: str) -> Estimate:
        """With its interval widened for overlapping splits."""
        return self._interval(graph, method, self.scores[graph, method])

    def lead(self, graph: str, method: str, rival: str) -> Estimate:
        """On one graph, paired by split or seed."""
        return self._interval(graph, method, self.scores[graph, method] - self.scores[graph, rival])

    def overall_lead(self, method: str, rival: str) -> Estimate:
        """Over graphs, each of which counts once."""
        return paired_difference(self.means[method], self.means[rival])

    def wins(self, method: str) -> list[str]:
        """The graphs on which ``method`` has a higher mean than every baseline."""
        return list(self.means.index[self.means[method] > self.baselines.max(axis=1)])

    def best_published(self) -> pd.DataFrame:
        """For those of the graphs that have one: the best figure of others, and ``by`` what."""
        rows = [
            (graph, figure.mean, method)
            for (graph, method, _), figure in reported("best-published").items()
            if graph in self.means.index
        ]
        return pd.DataFrame(rows, columns=["graph", "figure", "by"]).set_index("graph")
