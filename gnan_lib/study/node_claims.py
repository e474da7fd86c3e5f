"""The GNAN paper's claims."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from gnan_lib.datasets.table import NODE_SETS
from gnan_lib.methods import NODE_METHODS
from gnan_lib.study.catalog import reported
from gnan_lib.study.experiments import authors, gnan
from gnan_lib.study.experiments.controls import controls
from gnan_lib.study.experiments.fair_fight import GRAPHS as TUNED_GRAPHS
from gnan_lib.study.experiments.node_settings import (
    BASELINES,
    CITATION,
    GNANS,
    PAPER_GRAPHS,
    VARIANTS,
    WEBKB,
)
from gnan_lib.study.experiments.repeats import DENSE, SPARSE, sparse_and_dense
from gnan_lib.study.gnan_frames import reported_head_changes
from gnan_lib.study.node_evidence import CORRECTED, complete, lead, level, marks, scores, tuned
from gnan_lib.study.results import Results, published
from gnan_lib.study.standings import OURS
from gnan_lib.study.statistics import Measured
from gnan_lib.study.store import Record
from gnan_lib.study.verdicts import Claim, Evidence

COMPARABLE = 2.0
"""Points behind that we still call comparable; the paper gives no margin."""
SOME_ATTENTION = 1.0
"""The percentage of attention that we take for attending at all; the paper gives none."""
_RESULTS = "Section 4.2"
_INFERRED = (
    "We infer that the paper's numbers came from the two-hop model; the authors have not said so."
)
_FAR = "can attend to any nodes, regardless of distance"
_HIGH = (
    "The performances are significantly dropped by ablating high-frequency range on all datasets"
)


def _title(name: str) -> str:
    return (NODE_SETS.get(name) or NODE_METHODS[name]).title


def _printed(graph: str, methods: Sequence[str]) -> list[float]:
    """Table 2's scores, best first."""
    return sorted((reported("gnan-2")[graph, m, "micro-f1"].mean for m in methods), reverse=True)


def _chosen(results: Results, graph: str, among: Sequence[str] = VARIANTS) -> str:
    """The variant of GNAN with the best validation accuracy."""

    def validated(method: str) -> float:
        found = [r.metrics["val_accuracy"] for r in results.records(graph, method)]
        return float(np.mean(found)) if found else -1

    return max(among, key=validated)


class _Contest:
    """GNAN against the baselines on one graph: as the paper set them, and equally tuned."""

    def __init__(self, graph: str) -> None:
        corrected = CORRECTED.get(graph, graph)
        self.results, fair = published(gnan.node_classification(graphs=graph)), tuned(corrected)
        self.sides = {
            (graph, False): (self.results, _chosen(self.results, graph)),
            (corrected, True): (fair, _chosen(fair, corrected)),
        }
        self.runs = [r.spec for results, _ in self.sides.values() for r in results.records()]

    def evidence(
        self, counts: Callable[[str], bool], place: int = 1, share: Callable = marks
    ) -> tuple[Evidence, Evidence]:
        """For each question, GNAN's lead over every baseline that ``counts``."""
        found = []
        for (graph, robust), (results, ours) in self.sides.items():
            rivals = [m for _, m in results.by_cell if m not in (*VARIANTS, *OURS) and counts(m)]
            own = scores(results.records(graph, ours), share)
            leads = {
                _title(m): lead(own, scores(results.records(graph, m), share), graph * robust)
                for m in rivals
            }
            who = f"each of {len(rivals)} baselines" if len(rivals) != 1 else _title(rivals[0])
            basis = f"{_title(ours)} less {who} on {_title(graph)}"
            unit = "split" if robust and graph not in CITATION else "run"
            command = f"gnan sweep {'fair-fight' if robust else 'gnan-tables'} -p graphs {graph}"
            if robust and graph not in TUNED_GRAPHS:
                command = f"add {graph} to the graphs of fair_fight.py, then {command}"
            basis += ", equally tuned" * robust
            found.append(Evidence(complete(leads), unit, basis, command, place))
        return found[0], found[1]


def _network(method: str) -> bool:
    return method != "mlp"


def _accuracy(record: Record) -> float:
    return record.metrics["test_accuracy"]


def _far_share(record: Record) -> float:
    """Of the attention of all heads and both layers, what goes beyond two hops."""
    layers = record.details["layers"]
    return float(np.mean([np.array(layer["by_hop"])[:, 3:].sum(1).mean() for layer in layers]))


def accuracy_claims() -> Iterator[Claim]:
    """Table 2, and what the models behind it attend to."""
    contests = {graph: _Contest(graph) for graph in PAPER_GRAPHS}

    def claim(
        graph: str, kind: str, text: str, quote: str, counts: Callable, place: int = 1, **sizes: Any
    ) -> Claim:
        contest, rivals = contests[graph], [*filter(counts, BASELINES)]
        theirs, note = _printed(graph, rivals)[place - 1], ""
        found = (level(scores(contest.results.records(graph, rival))) for rival in rivals)
        ours = max((score.mean for score in found if score), default=theirs)
        if ours < theirs - COMPARABLE:
            note = (
                f"Our best such baseline scores {ours:.1f} where the paper's scores {theirs:.1f}, "
                "which flatters this lead."
            )
        return Claim(
            f"{kind}-{graph}",
            f"{text} on {_title(graph)}",
            f"{_RESULTS}, Table 2",
            quote,
            "gnan_tables",
            *contest.evidence(counts, place),
            table=_printed(graph, GNANS)[0] - theirs,
            note=note,
            runs=contest.runs,
            **sizes,
        )

    for graph in (*WEBKB, "chameleon"):
        quote = "outperforms all the state-of-the-art methods by a margin of at least 2.4%"
        text = "GNAN beats every other graph network"
        yield claim(graph, "beats-networks", text, quote, _network, claimed=2.4)
    for graph in (*WEBKB, "chameleon"):
        quote = "and MLP by a margin of at least 1.3%"
        yield claim(graph, "beats-mlp", "GNAN beats an MLP", quote, "mlp".__eq__, claimed=1.3)
    for graph in CITATION:
        quote = "performs comparably with the state-of-the-art methods"
        text = "GNAN is comparable to the best baseline"
        yield claim(graph, "comparable", text, quote, bool, floor=-COMPARABLE)
    for graph, place in {"cora": 2, "citeseer": 2, "pubmed": 1}.items():
        quote = "ranking first on PUBMED and second on CORA and CITESEER"
        text = f"GNAN ranks {('first', 'second or better')[place - 1]}"
        yield claim(graph, "rank", text, quote, bool, place)

    runs = [run for contest in contests.values() for run in contest.runs]
    for method in GNANS:
        gaps = {
            _title(graph): level(
                scores(contest.results.records(graph, method)),
                _printed(graph, [method])[0],
            )
            for graph, contest in contests.items()
        }
        basis = "Our score less the paper's on each of seven graphs"
        yield Claim(
            f"row-{method}",
            f"{_title(method)}, built as the paper describes it, reaches its row of Table 2",
            "Table 2",
            "Micro-F1 results for node classification",
            "gnan_tables",
            Evidence(complete(gaps), "run", basis, "gnan sweep gnan-tables"),
            None,
            floor=-COMPARABLE,
            runs=runs,
        )

    far: dict[bool, dict[str, Measured]] = {False: {}, True: {}}
    for contest in contests.values():
        for (graph, robust), (results, _) in contest.sides.items():
            as_described = results.records(graph, _chosen(results, graph, GNANS))
            if share := level(scores(as_described, _far_share)):
                far[robust][_title(graph)] = share
    basis = "Percentage of attention beyond two hops, on the graph with the most"
    yield Claim(
        "far-attention",
        "GNAN, built as the paper describes it, attends to distant nodes on some graph",
        "Abstract",
        _FAR,
        "gnan_tables",
        Evidence(far[False], "run", basis, "gnan sweep gnan-tables", len(far[False]) or 1),
        Evidence(far[True], "run", f"{basis}, tuned", "gnan sweep fair-fight", len(far[True]) or 1),
        floor=SOME_ATTENTION,
        runs=runs,
    )


def authors_claims() -> Iterator[Claim]:
    """What the authors' own weights score and attend to. Nothing here is left to chance."""
    results = published(authors.authors_scores())
    by_graph = {graph: runs for (graph, _), runs in results.by_cell.items() if runs}

    def exact(value: Callable[[str, Record], float]) -> dict[str, Measured]:
        return {
            _title(graph): Measured(float(np.mean([value(graph, r) for r in runs])), len(runs))
            for graph, runs in by_graph.items()
        }

    evidence = partial(Evidence, unit="model", command="gnan sweep gnan-authors")
    claim = partial(Claim, page="gnan_tables", robustness=None, note=_INFERRED)
    gaps = exact(lambda graph, r: 100 * marks(r).mean() - _printed(graph, ["gnan-t"])[0])
    yield claim(
        "row-authors",
        "The authors' published weights reach the GNAN-T row of Table 2",
        "Table 2",
        "Micro-F1 results for node classification",
        reproduction=evidence(
            gaps, basis="Their score less the paper's, on each graph with weights"
        ),
        floor=-COMPARABLE,
    )
    far = exact(lambda _, r: 100 * _far_share(r))
    basis = "Percentage of attention beyond two hops, on the graph with the most"
    yield claim(
        "far-attention-authors",
        "The authors' published weights attend to distant nodes on some graph",
        "Abstract",
        _FAR,
        reproduction=evidence(far, basis=basis, place=len(far) or 1),
        floor=SOME_ATTENTION,
    )
    skipping = {}
    ego = [cell for cell in authors.authors_figures() if cell.method == "ego"]
    for record in published(ego).records():
        hops, heads = np.array(record.details["hops"]), np.array(record.details["attention"])[:-1]
        second = np.array(record.details["by_hop"])[:-1, 2] * ~heads[:, hops == 1].any(1)
        skipping["CiteSeer"] = Measured(100 * float(second.max()), 1)
    basis = "The largest percentage that such a head pays the second hop of Figure 1's node"
    yield claim(
        "skipping-head-authors",
        "A head of the authors' published weights skips the first hop for the second",
        "Figure 1",
        "the high-pass filter skips the first hop and attend the nodes in the second hop",
        reproduction=evidence(skipping, basis=basis, command="gnan sweep gnan-authors-figures"),
        floor=SOME_ATTENTION,
    )


def sparsity_claims() -> Iterator[Claim]:
    """Figure 3, by two of its values of k."""
    graphs = [cell.dataset for cell in sparse_and_dense()]
    corrected = [CORRECTED.get(graph, graph) for graph in graphs]
    results = published(sparse_and_dense(graphs=list(dict.fromkeys(graphs + corrected))))

    def evidence(names: list[str], basis: str, value: Callable, robust: bool = False) -> Evidence:
        leads = {
            _title(graph): lead(
                scores(results.records(graph, f"gnan-k {SPARSE}"), value),
                scores(results.records(graph, f"gnan-k {DENSE}"), value),
                beyond=graph * robust,
            )
            for graph in names
        }
        command = f"gnan sweep gnan-sparsity-repeats -p graphs {','.join(dict.fromkeys(names))}"
        basis += f" at k = {SPARSE} against {DENSE}, on each of two graphs"
        return Evidence(complete(leads), "run", basis, f"{command} -p runs 10")

    claim = partial(
        Claim,
        source=f"{_RESULTS}, Figure 3",
        quote="not only runs faster, but also performs better when attention weights are "
        "well-sparsified",
        page="gnan_tables",
        runs=[record.spec for record in results.records()],
    )
    yield claim(
        "sparse-faster",
        "GNAN-K trains faster with sparse attention",
        reproduction=evidence(
            graphs, "Milliseconds saved an epoch", lambda r: -10 * r.details["epoch_seconds"]
        ),
        robustness=None,
        note="The times are this library's, not those of the authors' code.",
    )
    yield claim(
        "sparse-better",
        "GNAN-K scores higher with sparse attention",
        reproduction=evidence(graphs, "Accuracy gained", _accuracy),
        robustness=evidence(corrected, "Accuracy gained", _accuracy, robust=True),
    )


def homophily_claims() -> Iterator[Claim]:
    """Figure 2, with its bins pooled."""
    for graph in ("citeseer", "pubmed"):
        facts = published(gnan.graph_statistics(graphs=graph)).records()
        low = np.array([r.details["test_homophily"] for r in facts], dtype=float).ravel() <= 0.5
        contest = _Contest(graph)
        first, second = contest.evidence(_network, share=lambda r, low=low: marks(r)[low])
        yield Claim(
            f"unlike-nodes-{graph}",
            f"GNAN beats every other graph network on {_title(graph)}'s nodes of low homophily",
            f"{_RESULTS}, Figure 2",
            "GNAN outperforms the other GNN-based methods on disassortative nodes",
            "gnan_homophily",
            first,
            second,
            runs=contest.runs,
        )


def band_claims() -> Iterator[Claim]:
    """Figure 4's upper half of the spectrum."""
    paper, high = reported("gnan-figure-4"), gnan.even_bands().index([1, 2])
    drops = {g: paper[g, "none", "micro-f1"].mean - paper[g, "1-2", "micro-f1"].mean for g in WEBKB}
    claim = partial(Claim, source=f"{_RESULTS}, Figure 4", quote=_HIGH, page="gnan_bands")
    for graph in WEBKB:
        cells = gnan.band_ablation(graphs=graph, methods="gnan-t")
        runs = published(cells).records(graph, "gnan-t 2")
        loss = lead(
            scores(runs, lambda r: r.details["none"]["accuracy"]),
            scores(runs, lambda r: r.details["left"]["accuracy"][high]),
        )
        corrected = CORRECTED.get(graph, graph)
        retrained = published(controls(graphs=corrected, kinds="without-high"))
        whole, without = (scores(retrained.records(method=m)) for m in ("gnan-k", "without-high"))
        yield claim(
            f"high-frequencies-{graph}",
            f"GNAN loses accuracy on {_title(graph)} without the high frequencies",
            reproduction=Evidence(
                complete({graph: loss}),
                "run",
                "Accuracy that a trained GNAN-T loses when the band from 1 to 2 is removed",
                "gnan sweep gnan-bands",
            ),
            robustness=Evidence(
                complete({graph: lead(whole, without, corrected)}),
                "split",
                f"Accuracy that GNAN-K loses on {_title(corrected)} if trained without the band",
                f"gnan sweep controls -p graphs {corrected} -p kinds without-high",
            ),
            table=drops[graph],
            note=f"Figure 4's values come from the authors' repository. {_INFERRED}",
            runs=[record.spec for record in runs + retrained.records()],
        )
    # A record's second row is at the graph's own λmax, which is what the authors' code estimates.
    probes = published([cell for cell in authors.authors_figures() if cell.method == "bands 2"])
    losses = {
        _title(graph): lead(
            scores(runs, _accuracy), scores(runs, lambda r: r.details["accuracy"][1][high])
        )
        for (graph, _), runs in probes.by_cell.items()
    }
    basis = "Accuracy lost on each of three graphs, with the band removed as the authors did"
    yield claim(
        "high-frequencies-authors",
        "The authors' published weights lose accuracy on every WebKB graph without them",
        reproduction=Evidence(complete(losses), "run", basis, "gnan sweep gnan-authors-figures"),
        robustness=None,
        table=min(drops.values()),
        note="In the two-hop model this changes a mix of three terms, and removes no frequency.",
    )


def head_claims() -> Iterator[Claim]:
    """Table 4a."""
    for graph in CITATION:
        results = published(gnan.head_ablation(graphs=graph))
        method = next((method for method in GNANS if results.records(graph, method)), GNANS[0])
        runs = results.records(graph, method)
        whole = scores(runs, _accuracy)
        alone = scores(runs, lambda r: np.mean(r.details["keep_one"]))
        basis = f"Accuracy that {_title(method)} loses, averaged over its heads"
        first, second = (
            Evidence(
                complete({graph: lead(whole, alone, beyond)}),
                "seed",
                basis,
                "gnan sweep gnan-heads",
            )
            for beyond in ("", graph)
        )
        yield Claim(
            f"one-head-{graph}",
            f"GNAN loses accuracy on {_title(graph)} with one head alone",
            "Appendix C, Table 4a",
            "only all heads combined produces the best performance",
            "gnan_heads",
            first,
            second,
            table=-float(np.mean(reported_head_changes(graph, "keep-one"))),
            note=_INFERRED,
            runs=[record.spec for record in runs],
        )
