"""Node classifiers' published records, as evidence for either question about a claim."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from gnan_lib import paths
from gnan_lib.study.experiments.fair_fight import GRAPHS, fair_fight
from gnan_lib.study.experiments.node_settings import overlap
from gnan_lib.study.results import Results, published
from gnan_lib.study.spec import NeedsRuns
from gnan_lib.study.statistics import Measured, over_seeds, over_splits, sampling_variance
from gnan_lib.study.store import Record, Store

CORRECTED = {"cornell": "cornell-2022", "chameleon": "chameleon-filtered"}
"""The 2020 Cornell has Texas's features and labels, and Chameleon has duplicate nodes."""
CITATION_TEST_NODES = 1000

Scores = dict[tuple[int, int], np.ndarray]
"""By split and seed, in percent: a score for each test node, or else one for them all."""


def tuned(graph: str) -> Results:
    """The equally tuned methods on a graph, if their searches are published."""
    with suppress(NeedsRuns):
        if graph in GRAPHS:
            return published(fair_fight(graphs=graph, store=Store(paths.PUBLISHED)))
    return Results([], {})


def marks(record: Record) -> np.ndarray:
    """Whether each test node was classified correctly."""
    return np.frombuffer(record.details["test_correct"].encode(), np.uint8) == ord("1")


def scores(records: Sequence[Record], share: Callable[[Record], ArrayLike] = marks) -> Scores:
    """``share`` gives a record's accuracy as a fraction, or that of each of its test nodes."""
    return {(r.spec.split, r.spec.seed): 100.0 * np.atleast_1d(share(r)) for r in records}


def level(found: Scores, less: float = 0.0) -> Measured | None:
    """The mean score on these splits, less a constant."""
    values = [each.mean() - less for each in found.values()]
    return over_seeds(values, [split for split, _ in found]) if found else None


def lead(first: Scores, second: Scores, beyond: str = "") -> Measured | None:
    """``first - second``, over the runs that both have.

    Args:
        beyond: The graph's name, to allow for the luck of its test nodes as well as of the seeds.
    """
    if not (shared := [run for run in first if run in second]):
        return None
    gaps = [first[run] - second[run] for run in shared]
    values, splits = [gap.mean() for gap in gaps], [split for split, _ in shared]
    if not beyond:
        return over_seeds(values, splits)
    if overlap(beyond):
        return over_splits(values, splits, overlap(beyond))
    if (nodes := len(gaps[0])) > 1:
        variance = sampling_variance(np.divide(gaps, nodes))
    else:  # With no marks to pair, the two scores count as independent, which errs wide.
        means = np.mean([[side[run][0] for side in (first, second)] for run in shared], axis=0)
        variance = float(means @ (100 - means)) / CITATION_TEST_NODES
    return over_seeds(values, splits).widened(variance)


def complete(parts: Mapping[str, Measured | None]) -> dict[str, Measured]:
    """All of them, or none: a claim about every part is not run while one is missing."""
    found = {name: part for name, part in parts.items() if part}
    return found if len(found) == len(parts) else {}
