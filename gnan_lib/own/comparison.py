"""Several methods on your own graph: which validates best, and how sure that is."""

import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import f1_score

from gnan_lib.choices import check_choice, whole_number
from gnan_lib.datasets.objects import as_graph
from gnan_lib.datasets.own import Graph
from gnan_lib.datasets.screening import screened
from gnan_lib.methods import NODE_METHODS
from gnan_lib.own.scores import CLEAR, Run, beats_guessing, lead
from gnan_lib.spectral.laplacian import undirected
from gnan_lib.training.edges import WORDS, offered
from gnan_lib.training.fit import METHODS, Fitted, fit_graph, is_unequal, settings_of
from gnan_lib.training.runtime import repeatable, resolve_device

BEST = "best"
BASELINES = ("deep-gcn", "mlp")
CONTENDERS = ("gnan-plus", "gnan-k", *BASELINES)
GUESS = "Guessing"
LARGEST_COMPONENT = 10_000
"""Beyond this, exact attention can hold up the default comparison for an hour or more."""
SMALL_GRAPH = 5_000


def title(method: str) -> str:
    """A row's name."""
    return method if method == GUESS else NODE_METHODS[method].title


def fitting_threads(graph: Graph) -> AbstractContextManager[None]:
    """One thread for a small graph: a second gains little, and on a busy machine it is awaited."""
    return repeatable(0, torch.device("cpu"), 1 if len(graph.ids) <= SMALL_GRAPH else None)


@dataclass(frozen=True)
class Comparison:
    """Methods that were trained on the same splits.

    Attributes:
        runs: By method, and for guessing the largest training class.
        best_runs: Each method's run that validated best.
        method: The one to keep, or ``best``.
        balanced: Whether every class counted alike, in training and in the choice.
    """

    runs: Mapping[str, Sequence[Run]]
    best_runs: Mapping[str, Fitted]
    method: str
    balanced: bool

    def mean(self, method: str, part: str) -> float:
        """The score that decides, on the nodes of ``val`` or ``test``."""
        return statistics.fmean(run.score(part, self.balanced) for run in self.runs[method])

    @property
    def ranking(self) -> list[str]:
        """The methods, from the best on validation."""
        return sorted(self.best_runs, key=lambda method: -self.mean(method, "val"))

    @property
    def fitted(self) -> Fitted:
        """The model to keep."""
        return self.best_runs[self.ranking[0] if self.method == BEST else self.method]

    @property
    def measure(self) -> str:
        """The name of the score that decides."""
        return "balanced accuracy" if self.balanced else "accuracy"

    @property
    def judged_on(self) -> tuple[str, str]:
        """The test nodes, or the validation nodes if a run has none; and the word for them."""
        tested = all(len(run.held_out["test"]) for run in self.runs[GUESS])
        return ("test", "test") if tested else ("val", "validation")

    def table(self) -> list[dict[str, str]]:
        """A row a method: mean and sample standard deviation over the runs, in percent."""

        def macro_f1(run: Run) -> float:
            nodes = run.held_out["test"]
            return float(f1_score(run.labels[nodes], run.predictions[nodes], average="macro"))

        columns: dict[str, Callable[[Run], float]] = {
            f"validation {self.measure}": lambda run: run.score("val", self.balanced),
            f"test {self.measure}": lambda run: run.score("test", self.balanced),
            "test accuracy": lambda run: run.score("test", False),
            "test macro-F1": macro_f1,
        }
        rows = []
        for method, runs in self.runs.items():
            rows.append(row := {"method": title(method), "runs": str(len(runs))})
            for name, score in [*columns.items()][: None if self.judged_on[0] == "test" else 1]:
                scores = [100 * score(run) for run in runs]
                row[name] = f"{statistics.fmean(scores):.1f}"
                row[name] += f" ± {statistics.stdev(scores):.1f}" if len(scores) > 1 else ""
        return rows

    def confusion(self) -> list[dict[str, str]]:
        """A row a class: its recall, and what the kept model took its held-out nodes for."""
        fitted, (part, word) = self.fitted, self.judged_on
        nodes, count = getattr(fitted.problem, part).cpu(), len(fitted.classes)
        pairs = fitted.graph.y[nodes] * count + fitted.predictions[nodes]
        matrix = pairs.bincount(minlength=count**2).view(count, count).tolist()
        return [
            {
                "class": str(name),
                f"{word} nodes": str(sum(row)),
                "recall": f"{row[index] / sum(row):.0%}" if sum(row) else "–",
                **{f"as {other}": str(n) for other, n in zip(fitted.classes, row, strict=True)},
            }
            for index, (name, row) in enumerate(zip(fitted.classes, matrix, strict=True))
        ]

    def describe(self) -> list[str]:
        """Plain sentences on the graph, its homophily and how the input was read."""
        graph, problem = self.fitted.graph, self.fitted.problem
        sizes = graph.y[graph.y >= 0].bincount()
        lines = [
            f"{len(graph.ids):,} nodes, {graph.edge_index.size(1) // 2:,} undirected edges "
            f"and {int(sizes.count_nonzero())} classes. "
            f"Nodes without a label: {int((graph.y < 0).sum()):,}.",
            f"The kept run trains on {len(problem.train):,} nodes, validates on "
            f"{len(problem.val):,} and tests on {len(problem.test):,}. The largest class holds "
            f"{sizes.max() / sizes.sum():.0%} of the labels.",
        ]
        if self.balanced:
            lines.append(
                "So that rare classes are found, every class counts alike in training and in the "
                "choice, which goes by balanced accuracy: the mean of the classes' recalls."
            )
        homophily, chance = graph.homophily().nanmean(), (sizes / sizes.sum()).square().sum()
        if homophily.isnan():
            lines.append("Homophily is undefined: no edge joins two labelled nodes.")
        else:
            lines.append(
                f"Homophily is {homophily:.2f}: that share of a node's labelled neighbours have "
                f"its label, on average. Random edges would give {chance:.2f}."
            )
        used = ", ".join(f"{name} ({kind})" for name, kind in self.fitted.columns.items())
        lines.append(
            f"Columns used: {used}."
            if used
            else "Columns used: none. With no features, each node stands for itself, and an MLP "
            "can only guess."
        )
        return [*lines, *self._edges(), *graph.notes]

    def _edges(self) -> Iterator[str]:
        """Which methods' best runs used the edges' direction and weights, and why not if none."""
        graph, runs = self.fitted.graph, self.best_runs.values()
        for name, word in WORDS.items():
            if users := [title(run.method) for run in runs if run.settings.get(name)]:
                yield f"Edge {word}: used by {', '.join(users)}."
            elif name in offered(graph):
                asked = any(name in run.settings for run in runs)
                why = "" if asked else ", since the training labels gave no clear reason to"
                yield f"Edge {word}: read, but not used{why}."
            elif name == "directed" and graph.links.direction == "sorted":
                yield (
                    "Edge direction: not used, since every edge follows the order of the nodes or "
                    "their ids, as in an undirected list. To use it: -p directed True."
                )

    def _lead(self, first: str, second: str) -> float:
        return lead(self.runs[first], self.runs[second], "val", self.balanced)

    def verdict(self) -> str:
        """Whether the kept model beats guessing, and whether it is clearly the best."""
        kept, (part, word) = self.fitted.method, self.judged_on
        others = [method for method in self.ranking if method != kept]
        scores = (
            f"its mean {word} {self.measure} is {self.mean(kept, part):.1%}, against "
            f"{self.mean(GUESS, part):.1%} for always naming the largest class"
        )

        def is_useful(method: str) -> bool:
            # Validation scores flatter, as the best of many epochs; so does the best of the others.
            picked = part == "val" or method != kept
            return beats_guessing(self.runs[method], self.runs[GUESS], part, self.balanced, picked)

        if is_useful(kept):
            lines = [f"Kept {title(kept)} (--method {kept}), which beats guessing: {scores}."]
        elif better := [*filter(is_useful, others)]:
            lines = [
                f"Kept {title(kept)}, but it is not clearly above guessing, as {title(better[0])} "
                f"is: {scores}."
            ]
        else:
            return (
                f"No model beats guessing by more than luck could. {title(kept)} was saved, but "
                f"do not rely on it: {scores}. More labels, or other features, may help."
            )

        def gap(other: str) -> str:
            return f"{100 * abs(self.mean(kept, 'val') - self.mean(other, 'val')):.1f} points"

        if ahead := [method for method in others if self._lead(method, kept) > CLEAR]:
            lines.append(
                f"{title(ahead[0])} validated clearly better, by {gap(ahead[0])}. To keep it, "
                f"choose the method {ahead[0]}."
            )
        elif close := [method for method in others if self._lead(kept, method) <= CLEAR]:
            rivals = " or ".join(f"{title(method)} ({gap(method)})" for method in close)
            lines.append(f"On validation it is too close to call: the gap to {rivals} may be luck.")
        else:
            lines.append(
                f"It validated clearly best, {gap(others[0])} ahead of {title(others[0])}."
            )
        return " ".join(lines)


def _line_up(method: str, changes: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The methods to train, with their settings."""
    check_choice("method", method, (BEST, *METHODS))
    if method != BEST:
        rivals = {name: settings_of(name, {}) for name in BASELINES if title(name) != title(method)}
        return {method: settings_of(method, changes), **rivals}
    takes = {name: [*settings_of(name, {}), *NODE_METHODS[name].optional] for name in CONTENDERS}
    for setting in changes:
        check_choice("setting", setting, sorted(set().union(*takes.values())))
    return {
        name: settings_of(name, {key: value for key, value in changes.items() if key in own})
        for name, own in takes.items()
    }


def _affordable(
    graph: Graph, line_up: dict[str, dict[str, Any]]
) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """Without the methods whose exact attention is too slow on this graph, and a note on them."""
    _, component = connected_components(undirected(graph.edge_index, len(graph.ids)))
    exact = [
        m for m, own in line_up.items() if "candidates" in {*NODE_METHODS[m].optional} - {*own}
    ]
    if (largest := np.bincount(component).max()) <= LARGEST_COMPONENT or not exact:
        return line_up, []
    return {method: own for method, own in line_up.items() if method not in exact}, [
        f"{' and '.join(map(title, exact))} was left out: exact attention is too slow on a "
        f"connected component of {largest:,} nodes. With -p candidates 64 it takes part as a "
        "variant in which a node chooses among 64 nearby ones; --method trains it exactly."
    ]


def fit_best(
    data: Any,
    method: str = BEST,
    runs: int = 3,
    seed: int = 0,
    *,
    device: str = "auto",
    settings: Mapping[str, Any] | None = None,
    trust: Sequence[str] = (),
    balance: bool | None = None,
    progress: Callable[[str], object] = lambda line: None,
) -> Comparison:
    """Train several methods on the same splits. Only validation nodes decide which one is kept.

    Each run takes the next seed, and the next split if there is more than one to take.

    Args:
        method: ``best``, or the one to keep whatever the baselines score.
        settings: Changes for that one, or with ``best`` for every method that has them.
        balance: As in :func:`gnan_lib.fit`.
    """
    line_up, runs = _line_up(method, settings or {}), whole_number("runs", runs, 3)
    graph, target = as_graph(data), resolve_device(device)
    with fitting_threads(graph):
        graph = screened(graph, trust)
        line_up, notes = _affordable(graph, line_up) if method == BEST else (line_up, [])
        graph = replace(graph, notes=[*graph.notes, *notes])
        splits = [graph.split(run % (graph.splits or runs)) for run in range(runs)]
        balanced = is_unequal(graph.y[splits[0]["train_mask"]]) if balance is None else balance
        guesses = [
            Run(
                graph.y,
                graph.y[masks["train_mask"]].bincount().argmax().expand(len(graph.y)),
                {part: masks[f"{part}_mask"].nonzero().flatten() for part in ("val", "test")},
            )
            for masks in splits
        ]
        done: dict[str, list[Run]] = {name: [] for name in line_up}
        best_runs = {}
        for name, chosen in line_up.items():
            for number, (masks, guess) in enumerate(zip(splits, guesses, strict=True)):
                progress(f"Training {title(name)}, run {number + 1} of {runs}")
                fitted = fit_graph(graph, name, chosen, masks, seed + number, target, balanced)
                done[name].append(run := guess._replace(predictions=fitted.predictions))
                if max(done[name], key=lambda each: each.score("val", balanced)) is run:
                    best_runs[name] = fitted
    return Comparison({**done, GUESS: guesses}, best_runs, method, balanced)
