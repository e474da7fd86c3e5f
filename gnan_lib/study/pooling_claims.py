"""The Self-Attention Pooling paper's claims."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from gnan_lib.datasets.table import GRAPH_SETS
from gnan_lib.study.catalog import reported
from gnan_lib.study.experiments import graph, text
from gnan_lib.study.pooling_gains import TextScores, split_gains
from gnan_lib.study.results import Results, published
from gnan_lib.study.spec import Table
from gnan_lib.study.statistics import average, measure, sampling_variance
from gnan_lib.study.store import Record
from gnan_lib.study.verdicts import Claim, Evidence

_RESULTS = "Section 4.3"


def _answers(record: Record, metric: str) -> np.ndarray:
    """Validation answers, scaled so that changing one moves the metric by at most about as much.

    Records hold no labels, so this bounds what an example is worth.
    """
    stored = record.details["predictions"]["validation"]
    if not isinstance(stored, str):
        return 100 * np.divide(stored, np.std(stored) * len(stored))
    classes = np.eye(3)[list(map(int, stored))]
    rarer = max(classes[:, :2].mean(0).min(), 1 / len(stored))
    return 100 * classes.ravel() / (len(stored) * 2**0.5 * (rarer if metric == "matthews" else 1))


def _example_variance(results: Results, columns: Sequence[str], pair: tuple[str, str]) -> float:
    """What a gain, averaged over ``columns``, owes to the choice of validation examples."""
    errors: dict[str, float] = {}
    for task, metric in map(str.split, columns):
        ours, theirs = (
            {(r.spec.seed, r.environment["precision"]): r for r in results.records(task, method)}
            for method in pair
        )
        shares = [
            _answers(ours[k], metric) - _answers(theirs[k], metric) for k in ours if k in theirs
        ]
        # A task's metrics move together, so their errors add; tasks are independent.
        errors[task] = errors.get(task, 0) + sampling_variance(shares) ** 0.5 / len(columns)
    return sum(error**2 for error in errors.values())


def _text(
    table: Table, pair: tuple[str, str], command: str, basis: str, tasks: Sequence[str] = ()
) -> dict:
    """A claim's evidence and the paper's value, for a gain averaged over a table's columns."""
    paper = reported(table.name)
    keys = [(t, metric) for t, m, metric in paper if m == pair[1] and (not tasks or t in tasks)]
    columns = [" ".join(key) for key in keys]
    results = published(table.experiment(tasks=list(tasks) or None))
    first, second = {}, {}
    if all(results.records(task, method) for task, _ in keys for method in pair):
        gains = TextScores(table, results).gains(pair[1]).xs(pair[0])[columns].dropna().mean(axis=1)
        if len(gains):
            first[basis] = measure(gains)
            second[basis] = first[basis].widened(_example_variance(results, columns, pair))
    printed = pair[0].removesuffix("-sum")  # The paper's one row stands for both forms.
    return {
        "reproduction": Evidence(first, "seed", basis, command),
        "robustness": Evidence(second, "seed", "The same, on other validation examples", command),
        "table": np.mean([paper[t, printed, m].mean - paper[t, pair[1], m].mean for t, m in keys]),
    }


def text_claims() -> Iterator[Claim]:
    """Tables 1 and 4."""
    claim = partial(Claim, source=f"{_RESULTS}, Table 1", page="pooling_text_results")
    command = "gnan sweep text-poolings -p seeds 10"
    basis = "Gain over CLS pooling, averaged over the four scores of Table 1"
    quote = "On average, Self-Attention Pooling outperforms CLS pooling 2.9 points"
    for name, method, form, note in (
        ("text", "self-attention", "", "Weights are divided by their sum."),
        (
            "text-sum",
            "self-attention-sum",
            ", as a literal sum,",
            "This is the formula as printed.",
        ),
    ):
        yield claim(
            name,
            f"Self-Attention Pooling{form} beats CLS pooling on CoLA, RTE and MRPC",
            quote=quote,
            claimed=2.9,
            note=f"{note} The paper does not say which form its code has.",
            **_text(text.TABLE_1, (method, "cls"), command, basis),
        )
    for method in ("mean", "max"):
        yield claim(
            f"{method}-pooling",
            f"{method.title()} pooling beats CLS pooling on single sentences (CoLA)",
            quote="mean/max pooling outperforms CLS pooling on single sentence classification",
            note="On SST-2, the other task of single sentences, the paper's Table 4 has it behind.",
            **_text(
                text.TABLE_1, (method, "cls"), command, "Gain in Matthews correlation", ["cola"]
            ),
        )
    yield claim(
        "glue",
        "Self-Attention Pooling beats CLS pooling over all eight GLUE tasks",
        source="Appendix A, Table 4",
        quote="On average, Self-Attention Pooling improves CLS Pooling by 1.3 points",
        claimed=1.3,
        **_text(
            text.TABLE_4,
            ("self-attention", "cls"),
            "gnan sweep text-glue --profile paper -p seeds 3",
            "Gain over CLS pooling, averaged over the nine scores of Table 4",
        ),
    )


def layer_claims() -> Iterator[Claim]:
    """Table 3."""
    yield Claim(
        "last-layers",
        "The last four layers' attention beats that of all twelve",
        "Section 5, Table 3",
        "the last layers deliver the most substantial improvement",
        "pooling_text_layers",
        **_text(
            text.TABLE_3,
            ("layers-9-12", "layers-1-12"),
            "gnan sweep text-layers -p seeds 10",
            "Layers 9–12 less layers 1–12, averaged over the four scores of Table 3",
        ),
    )


def graph_claims() -> Iterator[Claim]:
    """Table 2. A mean is over the sets that have runs, and FRANKENSTEIN is also judged alone."""
    results, paper = published(graph.classification()), reported(graph.TABLE.name)

    def compared(pair: tuple[str, str], sets: Sequence[str], command: str) -> dict:
        gains = {name: each for name, each in split_gains(results, *pair).items() if name in sets}
        gaps = {
            s: paper[s, pair[0], "accuracy"].mean - paper[s, pair[1], "accuracy"].mean for s in sets
        }
        basis, note = "Gain in accuracy", ""
        if 0 < len(gains) < len(sets):
            basis += f", averaged over the {len(gains)} sets that have runs"
            theirs = np.mean([gaps[name] for name in gains])
            note = f"The paper averages {len(sets)} sets; on ours, its table gives {theirs:+.1f}."
        widened = [measure(each, GRAPH_SETS[name].test_to_train) for name, each in gains.items()]
        first, second = (
            {basis: average(parts)} if gains else {}
            for parts in ([*map(measure, gains.values())], widened)
        )
        return {
            "reproduction": Evidence(first, "split", basis, command),
            "robustness": Evidence(second, "split", "The same, on other graphs", command),
            "table": np.mean(list(gaps.values())),
            "note": note,
            "runs": [record.spec for record in results.records() if record.spec.dataset in gains],
        }

    claim = partial(Claim, source=f"{_RESULTS}, Table 2", page="pooling_graph_results")
    plain, iterative, rival = "self-attention", "iterative-self-attention", "sagpool"
    over_all = partial(compared, sets=graph.DATASETS, command="gnan sweep graph-pooling")
    quote = "On average, Self-Attention Pooling outperforms SAGPool by +1.9 points"
    yield claim(
        "graphs",
        "Self-Attention Pooling beats SAGPool on graphs",
        quote=quote,
        claimed=1.9,
        **over_all((plain, rival)),
    )
    yield claim(
        "graphs-iterative",
        "Iterative Self-Attention Pooling beats SAGPool on graphs",
        source="Abstract, Table 2",
        quote="improves model performance on … 5 graph classification tasks (↑ 2.1) on average",
        claimed=2.1,
        **over_all((iterative, rival)),
    )
    yield claim(
        "iterating",
        "Iterating improves on Self-Attention Pooling",
        quote="can further achieve +0.2 improvements if we iterate the method twice",
        claimed=0.2,
        **over_all((iterative, plain)),
    )
    command = "gnan sweep graph-pooling -p datasets frankenstein"
    yield claim(
        "frankenstein",
        "Self-Attention Pooling beats SAGPool on FRANKENSTEIN",
        quote=quote,
        **compared((plain, rival), ["frankenstein"], command),
    )
