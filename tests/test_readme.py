"""Every measurement in the README is what the published records and benchmarks give."""

import re
from functools import cache

from gnan_lib import paths
from gnan_lib.site import node_findings, theme
from gnan_lib.site.claim_tables import tally
from gnan_lib.site.page import listed
from gnan_lib.site.theme import title
from gnan_lib.study.claims import claims
from gnan_lib.study.experiments import fair_fight, gnan, graph, text
from gnan_lib.study.experiments.node_settings import GNANS, WEBKB
from gnan_lib.study.results import Results
from gnan_lib.study.standings import Standings
from gnan_lib.study.store import Store
from gnan_lib.study.timings import Benchmark
from gnan_lib.study.verdicts import FAILS, HOLDS, WORDS

README = (paths.PROJECT / "README.md").read_text(encoding="utf-8")
COUNTS = ("none", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def published(experiment):
    return Results.read(experiment(), Store(paths.PUBLISHED))


def signed(number):
    return f"{number:+.1f}".replace("-", "−")


def word(count):
    return COUNTS[count] if count < len(COUNTS) else str(count)


def span(values, digits):
    return f"{values.min():.{digits}f}× to {values.max():.{digits}f}×"


def closeness(gaps):
    """Of one method to the paper, from its gap on each graph."""
    far = gaps[gaps.abs() > 4]
    if far.empty:
        return f"Yes, within {gaps.abs().max():.1f} points on all {word(len(gaps))} graphs"
    clauses = [f"Within 4 points on {word(len(gaps) - len(far))} graphs"]
    for side, sizes in {"short": -far[far < 0], "over": far[far > 0]}.items():
        if len(sizes):
            each = listed(f"{size:.0f} on {title(name)}" for name, size in sizes.items())
            clauses.append(each.replace(" on ", f" {side} on ", 1))
    return "; ".join(clauses)


def accuracy():
    results = published(gnan.node_classification)
    gaps = node_findings.paper_gaps(results).set_index(["method", "graph"]).gap
    yield f"its paper's accuracy? | {closeness(gaps.xs('gnan-k'))} |"
    yield f"Does GNAN-T? | {closeness(gaps.xs('gnan-t'))} |"
    yield f"that model, retrained? | {closeness(gaps.xs('gnan-2hop'))}"
    own = node_findings.attention_shares(results)["self"].unstack("method")
    least = own.loc[list(WEBKB), list(GNANS)].min(axis=None)
    yield (
        "Almost only the node itself" if least > 90 else f"The node itself, {int(least)} % or more"
    )


def tuning():
    fight = Standings(published(fair_fight.fair_fight))
    yield (
        f"It beats all {word(len(fight.baselines.columns))} baselines on "
        f"{len(fight.wins('gnan-k'))} of {len(fight.means)} graphs. Its mean rank among "
        f"{word(len(fight.ranks))} methods is {fight.ranks['gnan-k']:.1f}"
    )
    plus, rank = fight.means["gnan-plus"], fight.ranks["gnan-plus"]
    gaps, best = plus - fight.means["gnan-k"], fight.best_published().figure
    yield (
        f"Our GNAN+ has {'the best mean rank,' if rank == fight.ranks.min() else 'a mean rank of'} "
        f"{rank:.1f}, and averages {gaps.mean():.1f} points over GNAN-K "
        f"(median {gaps.median():.1f})"
    )
    yield f"It reaches {word((plus[best.index] >= best).sum())} of the best published figures"


def verdicts():
    found = {claim.id: claim for claim in claims()}
    each = tally([claim.reproduces for claim in found.values()])
    yield f"Do the papers' {len(found)} claims reproduce? | The verdict is {each} |"
    for name, rival in {"text": "CLS pooling on sentences", "graphs": "SAGPool on graphs"}.items():
        first, second = found[name].reproduces, found[name].robust
        yield (
            f"gain {found[name].claimed} points over {rival}? | {first.number}: "
            f"{WORDS[first.verdict]}. Allowing for the test sets, {second.number}: "
            f"{WORDS[second.verdict]} |"
        )
    far = found["far-attention-authors"].reproduces
    yield f"attend beyond two hops? | {'No' if far.verdict == FAILS else 'Yes'}."
    row = found["row-authors"].reproduces
    yield f"They {'give' if row.verdict == HOLDS else 'miss'} the paper's GNAN-T scores"
    notice = "Some runs are of an earlier revision, so these results may change."
    assert (notice in " ".join(README.split())) == any(claim.earlier for claim in found.values())
    cells = [*text.glue(), *graph.classification()]
    missing = {theme.title(cell.dataset) for cell in cells if not cell.runs}
    yield f". {listed(sorted(missing, key=README.find))} have not been run."


def speed_ups(benchmark, method="gnan-k"):
    """Of a node benchmark's exact runs, graphs by rivals: the rival's time over ours."""
    exact = benchmark.rows.query("work == 'exact' and method == @method")
    return exact.pivot(index="graph", columns="implementation", values="ratio")


def speed():
    node, graphs, sentences = (Benchmark.load(name) for name in ("node", "graph", "text"))
    machines = listed(dict.fromkeys(each.machine for each in (node, graphs, sentences)))
    dense, fair = speed_ups(node).dense, Benchmark.load("fair").rows.ratio.dropna()
    yield (
        f"On a CPU ({machines}), an epoch of exact GNAN-K is {span(fair, 1)} as fast as that of "
        f"PyG's GAT on {word(len(fair))} graphs, when both skip the features' zeros. It is "
        f"{dense.cora:.0f}× as fast as the same model in dense PyTorch on Cora and "
        f"{dense.chameleon:.0f}× on Chameleon."
    )
    ours = graphs.rows.query("implementation == 'gnan-lib, Self-Attention Pooling'").speed_up
    yield f"Graph pooling trains {span(ours, 0)} as fast as PyG's `GATConv` with `TopKPooling`"
    means = sentences.rows.query("work == 'geometric mean' and implementation.str.startswith('Tr')")
    native, older = means.sort_values("stand_in").relative
    yield (
        f"BERT fine-tunes {native:.1f}× as fast as with `Trainer` and dynamic padding, or "
        f"{older:.1f}× without bfloat16."
    )


@cache
def statements():
    return [*accuracy(), *tuning(), *verdicts(), *speed()]


def test_the_readme_says_what_the_records_do():
    wrong = [each for each in statements() if each not in " ".join(README.split())]
    assert not wrong, "README.md should say:\n\n" + "\n\n".join(wrong)


def test_no_measurement_goes_unchecked():
    """A decimal, ratio, percentage or count of graphs outside those statements needs one."""
    prose = " ".join(re.sub("```.*?```", "", README, flags=re.DOTALL).split())
    for statement in statements():
        prose = prose.replace(statement, "")
    measurement = r"(?<!Python )(?<!Python 3\.\d\d to )\b\d+\.\d+|\d+ ?(?:×|%|points|ms\b|of \d)"
    unchecked = re.findall(f".{{0,40}}(?:{measurement}).{{0,40}}", prose)
    assert not unchecked, "No statement of this file checks:\n" + "\n".join(unchecked)
